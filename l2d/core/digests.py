"""Digests by which runs are told apart."""

import hashlib
from typing import Any, Protocol

import numpy as np


class Fingerprinted(Protocol):
    """What is too large to hold, and so brings a digest of its own."""

    @property
    def fingerprint(self) -> str: ...


def digest(*arrays: np.ndarray | str | Fingerprinted) -> str:
    """A short digest of arrays and texts."""
    running = hashlib.sha256()
    for array in arrays:
        each: Any = getattr(array, "fingerprint", array)
        running.update(each.encode() if isinstance(each, str) else np.ascontiguousarray(each).data)
    return running.hexdigest()[:16]
