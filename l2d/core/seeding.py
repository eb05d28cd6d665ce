"""All randomness comes from (seed, stream, epoch), so no part's draws disturb another's."""

import zlib

import numpy as np


def generator(seed: int, stream: str, epoch: int = 0) -> np.random.Generator:
    """The generator of one named stream."""
    return np.random.default_rng([seed, zlib.crc32(stream.encode()), epoch])


def torch_seed(seed: int, stream: str, epoch: int = 0) -> int:
    """A value for `torch.manual_seed`, for the draws that torch makes itself."""
    return int(generator(seed, stream, epoch).integers(2**62))
