"""Clocks, and how their readings are printed."""

import os
import platform
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path


def hardware(device: str) -> str:
    import torch

    from l2d.models.hardware import find_device, has_bf16

    found, info = find_device(device), Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    gpu = f"{torch.cuda.get_device_name(found)}; " if found.type == "cuda" else ""
    return (
        f"{gpu}{model[1] if model else platform.processor()}, {os.cpu_count()} cores; "
        f"bf16: {'yes' if has_bf16(found) else 'no'}; torch {torch.__version__}"
    )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def spread(values: Sequence[float], unit: str = "s") -> str:
    """The median, with the least and the most."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.3g} {unit} ({low:.3g} to {high:.3g}, n={len(values)})"


def peak_memory() -> int:
    """Bytes, of this process or of its largest child."""
    who = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return max(resource.getrusage(each).ru_maxrss for each in who) * (
        1 if sys.platform == "darwin" else 1024
    )
