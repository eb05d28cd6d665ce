"""Which cases train, which choose, which calibrate a promise, and which only test."""

from bisect import bisect_right
from collections.abc import Mapping

import numpy as np

from l2d.core import seeding
from l2d.core.errors import InputError, unknown
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import Cases, first_seen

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
    """Cut `shares` off `pool`, latest first where there are times. What remains trains.

    The shares are of the cases with a label. The others follow them.
    """
    if sum(shares.values()) >= 1:
        raise InputError(f"The shares {dict(shares)} leave nothing to train on. Lower them.")
    rng = seeding.generator(config.seed, "split")
    known, unlabelled = pool[labels[pool] >= 0], pool[labels[pool] < 0]
    ends = np.cumsum([max(round(s * len(known)), 1) if s else 0 for s in shares.values()])
    which = np.searchsorted(ends, _ranks(cases, labels, known, rng), side="right")
    splits = fixed | {name: known[which == i] for i, name in enumerate([*shares, "train"])}
    if config.train_cases is not None:
        splits["train"] = np.sort(rng.permutation(splits["train"])[: config.train_cases])
    for name, least in (("train", 2), ("validation", 1), ("test", 1)):
        if (labels[splits[name]] >= 0).sum() < least:
            raise InputError(
                f"Of {(labels >= 0).sum():,} cases with a label, too few are left for the {name} "
                "split. Add cases; those that share an id count as one."
            )
    if len(unlabelled):
        unlabelled = np.setdiff1d(unlabelled, too_recent(cases, labels))
        follows = which[_companions(cases, known, unlabelled, rng)]
        for i, name in enumerate([*shares, "train"]):
            splits[name] = np.append(splits[name], unlabelled[follows == i])
    return {name: splits[name] for name in SPLITS if len(splits.get(name, ()))}


def folds_of(
    units: np.ndarray, labels: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A fold for each row. An id's rows share one, and each class is spread over all."""
    unit = first_seen(units)
    unit_labels = np.zeros(unit.max(initial=0) + 1, np.int64)
    unit_labels[unit] = labels
    fold = np.empty(len(unit_labels), np.int64)
    fold[np.lexsort((rng.random(len(fold)), unit_labels))] = np.arange(len(fold)) % count
    return fold[unit]


def too_recent(cases: Cases, labels: np.ndarray) -> np.ndarray:
    """The cases that came after the last one with a truth, and so are still waiting for theirs."""
    if cases.times is None or not (labels >= 0).any():
        return np.empty(0, np.int64)
    recent = np.flatnonzero(cases.times > cases.times[labels >= 0].max())
    if len(recent):
        log.info(f"Left out the latest {len(recent):,} cases, of which none has a truth yet.")
    return recent


def _companions(
    cases: Cases, known: np.ndarray, unlabelled: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each unlabelled row, the place in `known` of the row whose split it takes.

    That is one of its own id, or else the next in time, or else any.
    """
    units = cases.units
    companion = rng.integers(len(known), size=units.max() + 1)
    if cases.times is not None:
        by_time = np.argsort(cases.times[known], kind="stable")
        after = np.searchsorted(cases.times[known][by_time], cases.times[unlabelled])
        companion[units[unlabelled]] = by_time[after.clip(max=len(known) - 1)]
    companion[units[known]] = np.arange(len(known))
    return companion[units[unlabelled]]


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


def thinned(labels: np.ndarray, order: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` cases, and how many of its class each one stands for.

    Every class keeps its first cases in `order`, up to one limit, so a rare class keeps them all.
    """
    counts = np.bincount(labels)
    limit = bisect_right(range(most + 1), most, key=lambda n: np.minimum(counts, n).sum()) - 1
    kept = [order[labels[order] == label][:limit] for label in range(len(counts))]
    rows = np.sort(np.concatenate(kept))
    return rows, np.maximum(counts / limit, 1)[labels[rows]]
