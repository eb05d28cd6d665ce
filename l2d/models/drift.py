"""New cases held against the training rows: columns that went empty, constant, or another way."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from l2d.core.errors import listing
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.rare import blurred
from l2d.models.features import Category, Feature, Number

_FALSE_ALARM = 1e-6  # For each column and check, on cases drawn as the training rows were.
_LARGE_SHIFT = 0.4  # Of the cases. Less is an ordinary day's difference, however certain.
_FEW_OTHERS = 0.01
_STEPS = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Profile:
    """What a column was like in training.

    rows: the number of cases that it rests on.
    empty: the share of empty cells.
    repeats: the share of the commonest value.
    steady: its values are whole or named, and run in order through the rows, as with a month. Such
        a column is expected to be constant on one day, and to move on.
    marks: a number's deciles, or the shares of a category's values and then of all others.
    below: for a number, the share of the values up to each decile.
    """

    rows: int
    empty: float
    repeats: float
    steady: bool
    marks: list[float]
    below: list[float]

    @classmethod
    def of(cls, feature: Feature, cases: Cases) -> Self:
        values = values_of(feature, cases)
        known = values[~np.isnan(values)]
        if not len(known):
            return cls(len(values), 1.0, 1.0, True, [1.0], [])
        distinct, counts = np.unique(known, return_counts=True)
        shares, steady = counts / len(known), False
        if len(known) > 1 and (distinct == distinct.round()).all():
            ranks = np.searchsorted(distinct, known)
            steady = np.abs(np.diff(ranks)).mean() < 0.3 * ranks.std()
        if isinstance(feature, Category):
            marks = np.bincount(known.astype(int), minlength=feature.width + 1) / len(known)
            below = []
        else:
            ordered = distinct.repeat(counts)
            marks = blurred(ordered[np.around(_STEPS * (len(known) - 1)).astype(int)])
            below = (np.searchsorted(ordered, marks, side="right") / len(known)).tolist()
        empty, repeats = float(np.isnan(values).mean()), float(shares.max())
        return cls(len(values), empty, repeats, bool(steady), marks.tolist(), below)

    def events(
        self, feature: Feature, values: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray, float]]:
        """For a column that varied: each event's words, where it happens, and its usual share."""
        if self.steady or len(self.marks) < 2:
            return
        if isinstance(feature, Category):
            yield "a rare or new value", values == feature.width, self.marks[-1]
            for code in np.argsort(self.marks[:-1])[::-1].tolist():
                yield repr(feature.values[code]), values == code, self.marks[code]
        else:
            for mark, share in dict(zip(self.marks[1::2], self.below[1::2], strict=True)).items():
                yield f"at most {mark:.4g}", values <= mark, share


def changes(
    features: Sequence[Feature], profiles: Mapping[str, Profile], cases: Cases
) -> list[str]:
    """A warning for each column that is not as it was."""
    found = (_change(each, profiles[each.name], values_of(each, cases)) for each in features)
    return list(filter(None, found))


def new_values(
    features: Sequence[Feature], profiles: Mapping[str, Profile], cases: Cases
) -> dict[str, str]:
    """By column, a warning of values that the model does not know, where training had few such.

    A column in which most are new is left to `changes`.
    """
    found = {}
    for each in features:
        if isinstance(each, Category) and profiles[each.name].marks[-1] < _FEW_OTHERS:
            column = cases.texts[each.name]
            position = names.positions(column, each.values)
            new, usual = position == names.OTHER, profiles[each.name].marks[-1]
            if new.any() and not _is_far_more(new[position != names.EMPTY], usual):
                examples = listing(map(repr, dict.fromkeys(column.values()[new])), 3)
                found[each.name] = (
                    f"In {new.sum():,} of {len(cases):,} cases, {each.name} is new to the model, "
                    f"and counts as none of {listing(each.values, 5)}: {examples}. Mend any typo."
                )
    return found


def values_of(feature: Feature, cases: Cases) -> np.ndarray:
    """Numbers, or a category's positions with any other value last. NaN is an empty cell."""
    if not isinstance(feature, Category):
        return cases.numbers[feature.name]
    position = names.positions(cases.texts[feature.name], feature.values).astype(float)
    empty, other = position == names.EMPTY, position == names.OTHER
    return np.select([empty, other], [np.nan, feature.width], position)


def _change(feature: Feature, profile: Profile, values: np.ndarray) -> str | None:
    name, known = feature.name, values[~np.isnan(values)]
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
    events = [(hit, share) for _, hit, share in profile.events(feature, known)]
    if isinstance(feature, Number):
        events += [(~hit, 1 - share) for hit, share in events]
    if not any(_is_far_more(*each) for each in events):
        return None
    if isinstance(feature, Category):
        return f"The values of {name} come in other shares than in training. Check its coding."
    return _other_units(name, known, profile)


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


def _is_far_more(happened: np.ndarray, usual: float) -> bool:
    """Whether an event is more common than `usual`, by a large share and beyond chance."""
    count, usual = int(happened.sum()), max(usual, 0.01)
    least = min(_LARGE_SHIFT, (1 - usual) * 0.99)
    large = len(happened) > 0 and count / len(happened) - usual >= least
    if not large or usual >= 1:
        return False
    from scipy.special import bdtrc  # It takes longer to import than a small queue to decide.

    return bool(bdtrc(count - 1, len(happened), usual) < _FALSE_ALARM)
