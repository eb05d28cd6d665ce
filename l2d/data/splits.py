"""Which cases train, which choose, which calibrate a promise, and which only test."""

from collections.abc import Mapping

import numpy as np

from l2d.base import seeding
from l2d.base.errors import InputError, unknown
from l2d.data.cases import Cases, first_seen
from l2d.settings.config import Config

SPLITS = ("train", "validation", "calibration", "test")
Splits = dict[str, np.ndarray]


def make_splits(
    cases: Cases, labels: np.ndarray, given: Mapping[str, np.ndarray], config: Config
) -> Splits:
    """The rows of each split: those that are `given`, and shares of the rest for the others."""
    for name in given.keys() - set(SPLITS):
        raise unknown("split", name, SPLITS)
    fixed = {name: np.sort(rows) for name, rows in given.items() if len(rows)}
    pool = fixed.pop("train", None)
    if pool is None:
        pool = np.setdiff1d(np.arange(len(cases)), np.concatenate([[], *fixed.values()]))
    shares = {name: getattr(config, name) for name in SPLITS[:0:-1] if name not in fixed}
    return divide(cases, labels, pool, shares, config, fixed)


def divide(
    cases: Cases,
    labels: np.ndarray,
    pool: np.ndarray,
    shares: Mapping[str, float],
    config: Config,
    fixed: Splits,
) -> Splits:
    """Cut `shares` off `pool`, latest first where there are times. What remains trains."""
    if sum(shares.values()) >= 1:
        raise InputError(f"The shares {dict(shares)} leave nothing to train on. Lower them.")
    rng = seeding.generator(config.seed, "split")
    rank = _ranks(cases, labels, pool, rng)
    ends = np.cumsum([max(round(s * len(pool)), 1) if s else 0 for s in shares.values()])
    which = np.searchsorted(ends, rank, side="right")
    splits = fixed | {name: pool[which == i] for i, name in enumerate([*shares, "train"])}
    if config.train_cases is not None:
        splits["train"] = np.sort(rng.permutation(splits["train"])[: config.train_cases])
    for name, least in (("train", 2), ("validation", 1), ("test", 1)):
        if len(splits[name]) < least:
            raise InputError(
                f"Of {len(cases):,} cases, too few are left for the {name} split. "
                "Add cases; those that share an id count as one."
            )
    return {name: splits[name] for name in SPLITS if len(splits.get(name, ()))}


def _ranks(
    cases: Cases, labels: np.ndarray, pool: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each row of `pool`, how many rows are cut off before those of its id."""
    unit = first_seen(cases.units[pool])
    size = np.bincount(unit)
    if cases.times is None:
        unit_labels = np.zeros(len(size), np.int64)
        unit_labels[unit] = labels[pool]
        order = _stratified_order(unit_labels, rng)
    else:
        latest = np.zeros(len(size), np.int64)
        np.maximum.at(latest, unit, cases.times[pool].argsort(kind="stable").argsort())
        order = np.argsort(-latest)
    rows_before = np.empty(len(size), np.int64)
    rows_before[order] = size[order].cumsum() - size[order]
    return rows_before[unit]


def _stratified_order(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order in which every stretch holds the classes in their proportions."""
    counts = np.bincount(labels)
    shuffled = np.lexsort((rng.random(len(labels)), labels))
    ordered = labels[shuffled]
    rank = np.arange(len(labels)) - (counts.cumsum() - counts)[ordered]
    return shuffled[np.argsort((rank + rng.random(len(counts))[ordered]) / counts[ordered])]
