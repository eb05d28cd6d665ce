"""Where a run computes, and in which precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from l2d.core.errors import InputError
from l2d.core.settings.config import Config


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False
    compile: bool = False
    threads: int = 1

    @classmethod
    def choose(cls, config: Config, images: bool) -> "Hardware":
        """Settle what the config leaves on `auto`. Small dense nets gain nothing from either."""
        device = find_device(config.device)
        suits_bf16 = config.precision == "auto" and images and has_bf16(device)
        bf16 = config.precision == "bf16" or suits_bf16
        compiled = images and device.type == "cuda" if config.compile is None else config.compile
        return cls(device, bf16, compiled, config.threads or torch.get_num_threads())

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Set torch's global state for a run, and give the caller's back afterwards."""
        threads, tuned = torch.get_num_threads(), torch.backends.cudnn.benchmark
        cuda = [self.device] if self.device.type == "cuda" else []
        torch.set_num_threads(self.threads)
        torch.backends.cudnn.benchmark = True
        try:
            with torch.random.fork_rng(cuda, device_type="cuda"):
                yield
        finally:
            torch.set_num_threads(threads)
            torch.backends.cudnn.benchmark = tuned

    def seed(self, value: int) -> None:
        """Seed torch's generators. `manual_seed` visits every backend, which takes a while."""
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(value)
        else:
            torch.manual_seed(value)

    def summary(self) -> dict[str, object]:
        cuda = self.device.type == "cuda"
        return {
            "device": torch.cuda.get_device_name(self.device) if cuda else self.device.type,
            "precision": "bf16" if self.bf16 else "fp32",
            "compiled": self.compile,
            "threads": self.threads,
        }


def find_device(name: str) -> torch.device:
    """The device of this name, once it is known to be there. `L2D_DEVICE` settles `auto`."""
    if name == "auto":
        name = os.environ.get("L2D_DEVICE") or name
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    counts = {"cuda": gpus, "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, colon, index = name.partition(":")
    if kind not in counts or (colon and not index.isdecimal()):
        raise InputError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    if int(index or 0) >= counts[kind]:
        raise InputError(
            f"There is no device {name}: torch finds {counts[kind]} of that kind on this machine. "
            "Use --device cpu, or leave the flag out."
        )
    return torch.device(name)


@contextmanager
def true_fp32(device: torch.device) -> Iterator[None]:
    """Compute fp32 in full, whatever the caller has set. By default cuDNN rounds it to TF32."""
    backends: Any = torch.backends
    operations = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    operations += [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    settings = [(operation, operation.fp32_precision) for operation in operations]
    reduced = [(operation, was) for operation, was in settings if was in ("tf32", "bf16")]
    try:
        for operation, _ in reduced:
            operation.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for operation, was in reduced:
            operation.fp32_precision = was


@contextmanager
def memory_advice(fix: str) -> Iterator[None]:
    """Turn torch's error for a full device into a `MemoryError` that says what to do."""
    try:
        yield
    except RuntimeError as error:
        # CUDA and MPS say the first, and the CPU the second, or on Windows the third.
        signs = ("out of memory", "can't allocate memory", "not enough memory")
        if not any(sign in str(error) for sign in signs):
            raise
        raise MemoryError(f"The device ran out of memory. {fix}") from error


def takes_channels_last(device: torch.device) -> bool:
    """On MPS that layout gives BatchNorm and average pooling wrong gradients, or crashes them."""
    return device.type != "mps"


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 runs natively. Where it is emulated it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    capabilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
