"""New cases held against the training rows: columns that went empty, constant, or another way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from l2d.core.errors import listing
from l2d.data import names
from l2d.data.cases import Cases
from l2d.models.features import Category, Feature

_FALSE_ALARM = 1e-6  # For each column and check, on cases drawn as the training rows were.
_LARGE_SHIFT = 0.4  # Of the cases. Less is an ordinary day's difference, however certain.
_STEPS = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Profile:
    """What a column was like in training.

    empty: the share of empty cells.
    repeats: the share of the commonest value.
    steady: its values are whole or named, and run in order through the rows, as with a month. Such
        a column is expected to be constant on one day, and to move on.
    marks: a number's deciles, or the shares of a category's values and then of all others.
    below: for a number, the share of the values up to each decile.
    """

    empty: float
    repeats: float
    steady: bool
    marks: list[float]
    below: list[float]

    @classmethod
    def of(cls, feature: Feature, cases: Cases) -> Self:
        values = _values(feature, cases)
        known = values[~np.isnan(values)]
        if not len(known):
            return cls(1.0, 1.0, True, [1.0], [])
        distinct, counts = np.unique(known, return_counts=True)
        shares, steady = counts / len(known), False
        if len(known) > 1 and (distinct == distinct.round()).all():
            ranks = np.searchsorted(distinct, known)
            steady = np.abs(np.diff(ranks)).mean() < 0.3 * ranks.std()
        if isinstance(feature, Category):
            marks, below = (
                np.bincount(known.astype(int), minlength=feature.width + 1) / len(known),
                [],
            )
        else:
            ordered = distinct.repeat(counts)
            marks = ordered[np.around(_STEPS * (len(known) - 1)).astype(int)]
            below = (np.searchsorted(ordered, marks, side="right") / len(known)).tolist()
        return cls(
            float(np.isnan(values).mean()), float(shares.max()), bool(steady), marks.tolist(), below
        )


def changes(
    features: Sequence[Feature], profiles: Mapping[str, Profile], cases: Cases
) -> list[str]:
    """A warning for each column that is not as it was."""
    found = (_change(each, profiles.get(each.name), _values(each, cases)) for each in features)
    return list(filter(None, found))


def _values(feature: Feature, cases: Cases) -> np.ndarray:
    """Numbers, or a category's positions with any other value last. NaN is an empty cell."""
    if not isinstance(feature, Category):
        return cases.numbers[feature.name]
    position = names.positions(cases.texts[feature.name], feature.values).astype(float)
    return np.select(
        [position == names.EMPTY, position == names.OTHER], [np.nan, feature.width], position
    )


def _change(feature: Feature, profile: Profile | None, values: np.ndarray) -> str | None:
    name, known = feature.name, values[~np.isnan(values)]
    if profile is None:
        return _change_without_profile(feature, values, known)
    if _is_far_more(np.isnan(values), profile.empty):
        return (
            f"{name} is empty in {np.isnan(values).mean():.0%} of these cases, and was in "
            f"{profile.empty:.0%} in training. Check the export."
        )
    if not len(known) or len(profile.marks) < 2:
        return None
    if isinstance(feature, Category) and _is_far_more(known == feature.width, profile.marks[-1]):
        return (
            f"Most values of {name} are new to the model, which knows "
            f"{listing(feature.values, 5)}. Check its coding."
        )
    if not isinstance(feature, Category) and _is_off_the_scale(known, profile):
        return _other_units(name, known, profile)
    if profile.steady:
        return None
    if not np.ptp(known) and _is_far_more(np.ones(len(known) - 1, bool), profile.repeats):
        return f"{name} has one value in all these cases, and varied in training. Check the export."
    if isinstance(feature, Category):
        swapped = any(
            _is_far_more(known == code, share) for code, share in enumerate(profile.marks)
        )
        return (
            f"The values of {name} come in other shares than in training. Check its coding."
            if swapped
            else None
        )
    sides = [
        (known <= mark, share) for mark, share in zip(profile.marks, profile.below, strict=True)
    ]
    moved = any(
        _is_far_more(under, share) or _is_far_more(~under, 1 - share) for under, share in sides
    )
    return _other_units(name, known, profile) if moved else None


def _is_off_the_scale(known: np.ndarray, profile: Profile) -> bool:
    """Whether a tenth of the values lie an order of magnitude outside all that training held."""
    low, high = profile.marks[0], profile.marks[-1]
    far = (known > high + 10 * (high - low)) | (known < low - 10 * (high - low))
    if low > high / 100:
        far |= (known > 0) & (known < low / 10)
    return bool(high > low and far.mean() >= 0.1)


def _other_units(name: str, known: np.ndarray, profile: Profile) -> str:
    return (
        f"Many values of {name} lie far from those of training: from {known.min():.4g} to "
        f"{known.max():.4g}, where they were from {profile.marks[0]:.4g} to "
        f"{profile.marks[-1]:.4g}, and around {profile.marks[5]:.4g}. Check its units."
    )


def _change_without_profile(feature: Feature, values: np.ndarray, known: np.ndarray) -> str | None:
    """A format-1 run kept only what encoding needs."""
    if isinstance(feature, Category):
        is_new = _is_far_more(known == feature.width, 0.3)
        return (
            f"Most values of {feature.name} are new to the model. Check its coding."
            if is_new
            else None
        )
    if not feature.gaps and _is_far_more(np.isnan(values), 0):
        return f"{feature.name} is mostly empty, and never was in training. Check the export."
    if _is_far_more(np.abs(known - feature.mean) > 5 * feature.spread, 0.01):
        return (
            f"Most values of {feature.name} lie far from those of training, which were around "
            f"{feature.mean:.4g}. Check its units."
        )
    return None


def _is_far_more(happened: np.ndarray, usual: float) -> bool:
    """Both by a large share, and by more than chance."""
    count, usual = int(happened.sum()), max(usual, 0.01)
    large = len(happened) > 0 and count / len(happened) - usual >= min(
        _LARGE_SHIFT, (1 - usual) * 0.99
    )
    if not large or usual >= 1:
        return False
    from scipy.special import bdtrc  # It takes longer to import than a small queue to decide.

    return bool(bdtrc(count - 1, len(happened), usual) < _FALSE_ALARM)
