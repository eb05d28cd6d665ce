"""Signs that a log does not mean what its owner thinks."""

import difflib
import re
from collections.abc import Sequence

import numpy as np

from l2d.base.errors import listing
from l2d.base.progress import log
from l2d.data.names import key

_FEW = 5
_MOST_NAMES = 1_000


def warn_of_typos(what: str, names: Sequence[str], counts: np.ndarray) -> None:
    """Name the rare ones among `names` that are spelled almost as a common one is."""
    letters = [re.sub(r"\d", "", key(name)) for name in names[:_MOST_NAMES]]
    pairs = []
    for rare, spelling in enumerate(letters):
        common = {
            other: i
            for i, other in enumerate(letters)
            if counts[i] > _FEW * counts[rare] and other != spelling
        }
        for near in difflib.get_close_matches(spelling, common, n=1, cutoff=0.85):
            pairs.append(f"{names[rare]!r} beside {names[common[near]]!r}")
    if pairs:
        log.warning(f"These count as two {what}: {listing(pairs, 5)}. Mend any that is a typo.")


def warn_of_rare_classes(classes: Sequence[str], counts: np.ndarray) -> None:
    pairs = zip(classes, counts, strict=True)
    if rare := [f"{name!r} ×{count}" for name, count in pairs if 0 < count < _FEW]:
        log.warning(
            f"These classes have too few cases to learn: {listing(rare)}. "
            "Mend any that is a typo, and empty the label where the truth is not known yet."
        )


def gives_away(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether cases that are neighbours in this column nearly always share their label."""
    sample = np.random.default_rng(0).permutation(len(labels))[:20_000]
    ordered = labels[sample][np.argsort(values[sample], kind="stable")]
    shares = np.bincount(ordered) / len(ordered)
    by_chance = (1 - shares @ shares) * len(ordered)
    unavoidable = np.count_nonzero(shares) - 1
    changes = np.count_nonzero(np.diff(ordered))
    return bool(by_chance > 10 + unavoidable and changes - unavoidable < 0.1 * by_chance)


def repeats_cases(row_hashes: np.ndarray) -> bool:
    """Whether many rows have a twin, and yet rows vary too much for that to be chance."""
    counts = np.unique(row_hashes, return_counts=True)[1]
    return bool(counts[counts > 1].sum() > 0.2 * len(row_hashes) and counts.mean() < 30)
