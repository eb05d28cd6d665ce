"""Turns at a ledger, each in its period and under the roster that all replicas share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.data.terms import Terms
from l2d.inference.predictor import Predictor
from l2d.policy.usage import Usage
from l2d.policy.volume import Volume
from l2d.serving import ledger
from l2d.serving.calendar import Period, spelled
from l2d.serving.ledger import Ledger, Page, State
from l2d.serving.rosters import check_roster
from l2d.serving.team import Team
from l2d.tables.roster import read_roster

T = TypeVar("T")

SAMPLED = 100  # The latest cases that a roster is tried on.


@dataclass(frozen=True, eq=False)
class Turn:
    """One transaction, at the timestamp `now`, when the share `phase` of its period has passed."""

    page: Page
    team: Team
    run: str
    period: Period
    usual: Volume
    now: float
    phase: float

    @property
    def time(self) -> str:
        return spelled(self.now) or ""

    def is_in_period(self, moment: float) -> bool:
        return self.period.at(moment)[0] == self.page.state.period

    def outlook(self) -> tuple[Usage, float | None]:
        """The period's usage, and the cases that it is expected to have.

        A budget may be spent ahead of its cases only on a hint or the store's own record.
        """
        state = self.page.state
        hint = self.period.expected or state.before
        volume = self.usual.expected(state.usage, self.phase, list(state.others.values()), hint)
        expected = hint and int(min(hint, volume or hint))
        usage = state.usage
        return usage if usage.expected == expected else replace(usage, expected=expected), volume


class Books:
    """A ledger for any thread. Work that raises changes nothing."""

    def __init__(
        self,
        run: str,
        predictor: Predictor,
        period: Period,
        usual: Volume,
        kept: Ledger,
        has_roster: bool,
    ) -> None:
        """`has_roster` says whether the predictor's was given for this start, or is the run's."""
        self.run, self.store, self.team, self.period = run, kept.name, Team(predictor), period
        self._started, self._usual, self._ledger = predictor, usual, kept
        self._lock = threading.Lock()
        if has_roster:
            self._check(Terms(roster=predictor.policy.terms.roster), starts=True)
        self.transact(lambda turn: self._open(turn.page.state, has_roster), follow=False)

    def transact(
        self, work: Callable[[Turn], T], now: float | None = None, follow: bool = True
    ) -> T:
        def in_this_period(page: Page) -> T:
            moment = ledger.now().timestamp() if now is None else now
            period, phase = self.period.at(moment)
            if period != page.state.period:
                page.state.carried = _carried(page, self.team)
            page.state.turn_to(period)
            if follow:
                self._follow(page.state)
            return work(Turn(page, self.team, self.run, self.period, self._usual, moment, phase))

        with self._lock:
            return self._ledger.transact(in_this_period)

    def set_roster(self, roster: Any) -> State:
        """For everyone who shares the store. Capacity that is used stays used."""
        team = self._team_of(roster, self._started.policy.config.decimal)
        self._check(Terms(roster=team.policy.terms.roster), starts=False)

        def work(turn: Turn) -> State:
            turn.page.state.roster, turn.page.state.is_chosen = team.roster, True
            return replace(turn.page.state)

        # The roster that it replaces may be one that this run cannot follow.
        state = self.transact(work, follow=False)
        with self._lock:
            self.team = team
        return state

    def probe(self) -> None:
        """Raise `StoreDown` unless a case could be stored now."""
        with self._lock:
            self._ledger.probe()

    def close(self) -> None:
        with self._lock:
            self._ledger.close()

    def _follow(self, state: State) -> None:
        if state.roster != self.team.roster:
            try:
                self.team = self._team_of(state.roster)
            except InputError as error:
                cause = "This run cannot follow the store's roster, so give it another"
                raise InputError(f"{cause}. {error}") from error
            self.team.roster = state.roster

    def _open(self, state: State, has_roster: bool) -> None:
        """The store's roster outlasts a restart, until another is given than at the last start."""
        own = self.team.roster
        if has_roster and own != state.started_with:
            state.roster, state.started_with, state.is_chosen = own, own, True
        elif own is not None and not state.is_chosen:
            state.roster = own
        if state.roster != own:
            self._follow(state)
            seats = listing(seat.name for seat in self.team.seats.values()) or "everyone"
            log.info(f"The store's roster stays in force until you give another. It has {seats}.")

    def _team_of(self, roster: Any, decimal: str = "auto") -> Team:
        predictor = self._started
        seats = None if roster is None else read_roster(roster, decimal)
        terms = replace(predictor.policy.terms, roster=seats)
        if predictor.schema.shape is not None and terms.on_columns:
            raise InputError("This run takes arrays, which have no columns. Leave those out.")
        return Team(replace(predictor, policy=predictor.policy.changed(terms=terms)))

    def _check(self, terms: Terms, starts: bool) -> None:
        if terms.on_columns:
            with self._lock:
                latest = [record.inputs for record in self._ledger.latest(SAMPLED)]
            check_roster(terms, self._started, latest, starts)


def _carried(page: Page, team: Team) -> float:
    """A case may be reviewed in a later period than it came in, and so its allowance lasts too."""
    usage, budget, spend = page.state.usage, team.stream.budget, team.policy.terms.spend
    limits = [(usage.deferred, budget)] * (0 < budget < 1) + [(usage.money, spend)] * bool(spend)
    if not limits or not (waiting := sum(page.index.count())):
        return 0.0
    left = usage.cases + page.state.carried - max(used / each for used, each in limits if each)
    return min(max(left, 0), max(usage.cases, waiting / min(budget or 1, 1)))
