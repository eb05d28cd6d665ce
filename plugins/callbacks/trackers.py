"""What the trackers share."""

import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import Any


def tracker(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(
            f"{module} did not import ({error}). "
            'In the l2d source folder, run: pip install ".[track]"'
        ) from error


def final_metrics(metrics: Mapping[str, Any]) -> dict[str, float]:
    """The numbers of a finished run's test, by names such as test/coverage."""
    test = metrics["test"]
    groups = {
        "test": test | test["calibration"] | test["metrics"],
        "forecast": test["forecast"],
    }
    return {
        f"{group}/{name}": float(value)
        for group, values in groups.items()
        for name, value in values.items()
        if isinstance(value, int | float)
    }
