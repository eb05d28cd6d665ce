"""Digests by which runs are told apart."""

import hashlib
from typing import Any

import numpy as np


def digest(*arrays: Any) -> str:
    """A short digest of arrays and texts. Inputs too large to hold bring a `fingerprint`."""
    running = hashlib.sha256()
    for each in (getattr(array, "fingerprint", array) for array in arrays):
        running.update(each.encode() if isinstance(each, str) else np.ascontiguousarray(each).data)
    return running.hexdigest()[:16]
