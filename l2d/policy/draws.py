"""Repeatable randomness: a random number that belongs to a case."""

import hashlib

import numpy as np

from l2d.core.digests import digest
from l2d.data.cases import Cases
from l2d.data.names import id_key


def draws(cases: Cases, seed: int, stream: str) -> np.ndarray:
    """A uniform number for each case from (seed, id), so that a repeated call repeats itself.

    A case with no id is known by its place in this very batch.
    """
    ids = [""] * len(cases) if cases.ids is None else list(map(id_key, cases.ids.values()))
    if not all(ids):
        arrays = [cases.inputs, *cases.numbers.values(), *(c.codes for c in cases.texts.values())]
        batch = digest(*(each for each in arrays if each is not None))
        ids = [name or f"{batch} {row}" for row, name in enumerate(ids)]
    texts = (f"{seed} {stream} {name}".encode(errors="replace") for name in ids)
    hashes = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts)
    return (np.frombuffer(hashes, "<u8") >> np.uint64(11)) / 2.0**53


def tie_breaks(cases: Cases, seed: int, n_experts: int) -> np.ndarray:
    """N×J tiny numbers, which put the experts in a random order for each case."""
    unrelated = 1e7 * np.exp(1 / np.arange(2, n_experts + 2))
    return 1e-5 * (draws(cases, seed, "share")[:, None] * unrelated % 1)
