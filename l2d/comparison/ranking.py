"""The best method of each setting, and those that the seeds cannot tell from it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from l2d.comparison.groups import Group, split

LEVEL = 0.05

# A metric for each seed, signed so that more is better.
Scores = Mapping[int, float]


def contests(block: Sequence[Group], settings: Sequence[str]) -> list[list[Group]]:
    """Sets of a block's groups that can be ranked together, as they agree in `settings`."""
    return split(block, lambda group: tuple(group.values[name] for name in settings))


def scores_of(groups: Sequence[Group], metric: str, lower_is_better: bool) -> dict[Group, Scores]:
    """Each group's metric by seed, signed so that more is better, for the groups that have it."""
    sign, scores = -1 if lower_is_better else 1, dict[Group, Scores]()
    for group in groups:
        values = {seed: record.metrics.get(metric) for seed, record in group.records.items()}
        if known := {seed: sign * value for seed, value in values.items() if value is not None}:
            scores[group] = known
    return scores


def ranks(scores: Mapping[Group, Scores]) -> dict[Group, int]:
    """From 1, by the mean. Equal means share a rank."""
    means = {group: float(np.mean(list(each.values()))) for group, each in scores.items()}
    return {
        group: 1 + sum(other > mean and not math.isclose(other, mean) for other in means.values())
        for group, mean in means.items()
    }


def marks(scores: Mapping[Group, Scores]) -> dict[Group, str]:
    """The mark "best" for the best mean, and "tie" for each that a test does not find worse.

    The level is divided among the tests, so the truly best method goes unmarked in under 5% of
    studies, though the one that it is tested against was picked by its mean.
    """
    places = ranks(scores)
    if set(places.values()) <= {1} or all(len(each) < 2 for each in scores.values()):
        return {}
    best = [group for group, place in places.items() if place == 1]
    level = LEVEL / (len(scores) - 1)
    ties = [group for group in scores if not _beats(scores[best[0]], scores[group], level)]
    return dict.fromkeys(ties, "tie") | dict.fromkeys(best, "best")


def _beats(ours: Scores, theirs: Scores, level: float) -> bool:
    """A two-sided t-test: paired over the seeds that both have, or else Welch's."""
    from scipy.special import stdtrit

    if len(ours.keys() & theirs.keys()) > 1:
        samples = [np.array([ours[seed] - theirs[seed] for seed in ours if seed in theirs])]
    else:
        samples = [np.array(list(ours.values())), -np.array(list(theirs.values()))]
    if min(map(len, samples)) < 2:
        return False
    lead = sum(sample.mean() for sample in samples)
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return bool(lead > 0)
    shares = variances / variances.sum()
    freedom = 1 / (shares**2 / [len(sample) - 1 for sample in samples]).sum()
    return bool(lead > stdtrit(freedom, 1 - level / 2) * variances.sum() ** 0.5)
