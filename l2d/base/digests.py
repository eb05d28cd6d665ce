"""Digests by which runs are told apart."""

import hashlib

import numpy as np


def digest(*arrays: np.ndarray | str) -> str:
    """A short digest of arrays and texts."""
    running = hashlib.sha256()
    for each in arrays:
        running.update(each.encode() if isinstance(each, str) else np.ascontiguousarray(each).data)
    return running.hexdigest()[:16]
