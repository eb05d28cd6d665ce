"""Terms: what holds on the day and is no part of the model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from l2d.core.clock import Shift
from l2d.core.errors import InputError, listing, suggestion
from l2d.data import names
from l2d.data.cases import Cases, Column

# Of a weight, a cost or a price. Sums of squares of larger ones lose all the others.
LARGEST = 1e15


@dataclass(frozen=True)
class Amount:
    """`slope` × a column + `base`, or `base` alone.

    where: the place at which it was written, for messages.
    typical: the value that stands in where a case's cell is empty.
    """

    base: float
    slope: float = 0.0
    column: str = ""
    where: str = ""
    typical: float = math.nan

    def spelled(self) -> float | str:
        """As a user would write it."""
        if not self.column:
            return self.base
        factor = "" if self.slope == 1 else f"{self.slope:.15g}*"
        return factor + self.column + (f"{self.base:+.15g}" if self.base else "")

    def of(self, cases: Cases) -> np.ndarray | float:
        if not self.column:
            return self.base
        values = _numbers(cases, self.column, self.where)
        amounts = self.slope * np.where(np.isnan(values), self.typical, values) + self.base
        if not amounts.min(initial=0) >= 0:
            row = np.flatnonzero(~(amounts >= 0))[0]
            case = cases.ids.values()[row] if cases.ids else f"number {cases.rows[row] + 1}"
            raise InputError(
                f"{self.where}: {self.spelled()} is empty or below 0 for the case {case}. "
                f"Fill in {self.column} for every case, or give a fixed amount."
            )
        return amounts

    def with_typical(self, cases: Cases) -> "Amount":
        """With the median of these cases for an empty cell, if they have the column."""
        for name, values in cases.numbers.items():
            if names.key(name) == names.key(self.column) and not np.isnan(values).all():
                return replace(self, typical=float(np.nanmedian(values)))
        return self


@dataclass(frozen=True)
class Limit:
    """Cases whose column holds one of `only`, or else a number from `low` to `high`."""

    column: str
    where: str
    only: Sequence[str] = ()
    low: float = -math.inf
    high: float = math.inf

    @cached_property
    def heading(self) -> str:
        """The name under which cases hold the column for this limit, apart from any feature."""
        return f"only_{names.key(self.column)}"

    def is_known_of(self, cases: Cases) -> bool:
        columns = [*cases.groups, *cases.texts] if self.only else cases.numbers
        return self.heading in cases.texts or names.key(self.column) in map(names.key, columns)

    def admits(self, cases: Cases) -> np.ndarray:
        """A case with an empty cell is not admitted."""
        if self.only:
            column = cases.texts.get(self.heading) or _texts(cases, self.column, self.where)
            return names.positions(column, self.only) >= 0
        values = _numbers(cases, self.column, self.where)
        return (self.low <= values) & (values <= self.high)


@dataclass(frozen=True)
class Seat:
    """One expert's row of a roster. With no `price` it is the one that the log shows, or else 0.

    minutes: a capacity in minutes.
    pace: the minutes for a case, where the log shows none of theirs.
    """

    name: str
    capacity: float = math.inf
    price: Amount | None = None
    limits: Sequence[Limit] = ()
    shift: Shift | None = None
    minutes: float = math.inf
    pace: float | None = None


@dataclass(frozen=True, eq=False)
class Costs:
    """`fixed[true, said]` is the cost of an error, except for the pairs in `by_case`."""

    fixed: np.ndarray
    by_case: Mapping[tuple[int, int], Amount] = field(default_factory=dict)

    def of(self, cases: Cases) -> np.ndarray:
        """K×K, or N×K×K where a cost depends on the case."""
        if not self.by_case:
            return self.fixed
        costs = self.fixed[None].repeat(len(cases), 0)
        for (true, said), amount in self.by_case.items():
            costs[:, true, said] = amount.of(cases)
        return costs

    def spelled(self) -> list[list[float | str]]:
        matrix = self.fixed.tolist()
        for (true, said), amount in self.by_case.items():
            matrix[true][said] = amount.spelled()
        return matrix


@dataclass(frozen=True, eq=False)
class Terms:
    """With no costs every error costs 1. With no roster everyone is in, for free.

    `spend` is the most that a case may cost in prices, on average.
    """

    costs: Costs | None = None
    roster: Sequence[Seat] | None = None
    spend: float | None = None

    @cached_property
    def amounts(self) -> list[Amount]:
        """The costs and prices that depend on a column."""
        costs = self.costs.by_case.values() if self.costs else ()
        return [*costs, *(price for price in self._prices if price.column)]

    @cached_property
    def limits(self) -> list[Limit]:
        return [limit for seat in self.roster or () for limit in seat.limits]

    @property
    def on_columns(self) -> list[Amount | Limit]:
        """All that read a column."""
        return [*self.amounts, *self.limits]

    @cached_property
    def on_words(self) -> dict[str, str]:
        """The columns that a limit reads as text, by its heading."""
        return {limit.heading: limit.column for limit in self.limits if limit.only}

    @cached_property
    def on_numbers(self) -> list[Amount | Limit]:
        """Those that read it as numbers."""
        return [*self.amounts, *(limit for limit in self.limits if not limit.only)]

    @property
    def prices_by_case(self) -> bool:
        return any(price.column for price in self._prices)

    def with_typical(self, cases: Cases) -> "Terms":
        """With these cases' typical values in place of any that a later case lacks."""
        costs = self.costs
        if costs is not None:
            by_case = {pair: amount.with_typical(cases) for pair, amount in costs.by_case.items()}
            costs = replace(costs, by_case=by_case)
        seats = self.roster and [
            replace(seat, price=seat.price and seat.price.with_typical(cases))
            for seat in self.roster
        ]
        return replace(self, costs=costs, roster=seats)

    def capacities(self, team: Sequence[str]) -> np.ndarray:
        """J. Whoever is not on the roster has 0."""
        capacities = np.full(len(team), 0.0 if self.roster is not None else math.inf)
        for j, seat in self._seats(team):
            capacities[j] = seat.capacity if seat.minutes else 0
        return capacities

    def minutes(self, team: Sequence[str], days: float) -> np.ndarray | None:
        """J, each one's capacity in minutes for a period of so many days, if anyone has one."""
        if not self.has_minutes:
            return None
        minutes = np.full(len(team), math.inf)
        for j, seat in self._seats(team):
            minutes[j] = min(seat.minutes, seat.shift.minutes * days if seat.shift else math.inf)
        return minutes

    @cached_property
    def has_minutes(self) -> bool:
        return any(seat.shift or seat.minutes < math.inf for seat in self.roster or ())

    @cached_property
    def has_paces(self) -> bool:
        return any(seat.pace for seat in self.roster or ())

    def paces(self, team: Sequence[str]) -> np.ndarray:
        """J, with NaN where the roster gives none."""
        paces = np.full(len(team), math.nan)
        for j, seat in self._seats(team):
            paces[j] = seat.pace or math.nan
        return paces

    def prices(self, cases: Cases, team: Sequence[str]) -> np.ndarray:
        """J, or N×J where a price depends on the case."""
        prices = np.zeros((len(cases), len(team)) if self.prices_by_case else len(team))
        for j, seat in self._seats(team):
            prices[..., j] = seat.price.of(cases) if seat.price else 0
        return prices

    def priced(self, team: Sequence[str]) -> np.ndarray:
        """J, whose price the roster gives. It replaces any that a log shows."""
        priced = np.zeros(len(team), bool)
        for j, seat in self._seats(team):
            priced[j] = seat.price is not None
        return priced

    def eligible(self, cases: Cases, team: Sequence[str]) -> np.ndarray:
        """N×J, who is in and may take each case."""
        eligible = (self.capacities(team) > 0)[None].repeat(len(cases), 0)
        for j, seat in self._seats(team):
            for limit in seat.limits:
                eligible[:, j] &= limit.admits(cases)
        return eligible

    def as_far_as_known(self, cases: Cases) -> "Terms":
        """Without the limits on columns that these cases lack, as a run's stored cases may."""
        if self.roster is None:
            return self

        seats = [
            replace(seat, limits=[limit for limit in seat.limits if limit.is_known_of(cases)])
            for seat in self.roster
        ]
        return replace(self, roster=seats)

    def unpriced(self) -> "Terms":
        """Without the costs and the prices, for cases that lack a column of theirs."""
        seats = self.roster and [replace(seat, price=None) for seat in self.roster]
        return replace(self, costs=None, roster=seats)

    def can_price(self, cases: Cases) -> bool:
        try:
            for amount in self.amounts:
                amount.of(cases)
        except InputError:
            return False
        return True

    def spelled(self) -> dict[str, Any]:
        """The settings `costs` and `roster` as JSON, which reads back as these terms."""
        roster = None if self.roster is None else list(map(_spelled_seat, self.roster))
        return {"costs": self.costs and self.costs.spelled(), "roster": roster}

    @cached_property
    def _prices(self) -> list[Amount]:
        return [seat.price for seat in self.roster or () if seat.price]

    def _seats(self, team: Sequence[str]) -> list[tuple[int, Seat]]:
        return _seats(self, tuple(team))


@lru_cache(maxsize=16)
def _seats(terms: Terms, team: tuple[str, ...]) -> list[tuple[int, Seat]]:
    position = {names.key(name): j for j, name in enumerate(team)}
    seats = [(position.get(names.key(seat.name)), seat) for seat in terms.roster or ()]
    return [(j, seat) for j, seat in seats if j is not None]


def _spelled_seat(seat: Seat) -> dict[str, Any]:
    capacity = None if math.isinf(seat.capacity) else int(seat.capacity)
    row: dict[str, Any] = {
        "expert": seat.name,
        "capacity": capacity,
        "price": seat.price and seat.price.spelled(),
    }
    timed = {
        "shift": seat.shift and seat.shift.spelled(),
        "minutes": seat.minutes,
        "pace": seat.pace,
    }
    row |= {name: cell for name, cell in timed.items() if cell not in (None, math.inf)}
    for limit in seat.limits:
        if limit.only:
            row[f"only_{limit.column}"] = "|".join(limit.only) + "|"  # So a lone NA is a value.
        bounds = {f"min_{limit.column}": limit.low, f"max_{limit.column}": limit.high}
        row |= {name: bound for name, bound in bounds.items() if math.isfinite(bound)}
    return row


def _numbers(cases: Cases, column: str, where: str) -> np.ndarray:
    if column in cases.numbers:
        return cases.numbers[column]
    for name, values in cases.numbers.items():
        if names.key(name) == names.key(column):
            return values
    raise _no_column("column of numbers", column, list(cases.numbers), where)


def _texts(cases: Cases, column: str, where: str) -> Column:
    known = {**cases.groups, **cases.texts}
    for name, values in known.items():
        if names.key(name) == names.key(column):
            return values
    raise _no_column("column", column, list(known), where)


def _no_column(what: str, column: str, known: Sequence[str], where: str) -> InputError:
    advice = suggestion(column, known) or f"They have {listing(known) or 'none'}."
    return InputError(
        f"{where}: the cases have no {what} {column!r}. {advice} Mend the name. A run keeps its "
        "test cases' numbers and columns of few values; for another, give these terms to train."
    )
