"""`l2d.Router`: who gets each case, as the cases come."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from l2d.core.errors import InputError, import_extra
from l2d.core.files import StrPath
from l2d.data.names import key
from l2d.data.terms import Terms
from l2d.inference.predictor import Predictor
from l2d.models.encoder import TableEncoder
from l2d.policy.volume import Volume
from l2d.runs.folder import RunFolder
from l2d.serving.bodies import MOST_ITEMS
from l2d.serving.books import SAMPLED, Books
from l2d.serving.calendar import Period, timestamp
from l2d.serving.ledger import Ledger
from l2d.serving.log import Layout
from l2d.serving.memory import Memory
from l2d.serving.queueing import Deadlines
from l2d.serving.rosters import check_roster
from l2d.serving.service import Service

Now = datetime | None


class Router:
    """Decides cases as they come by a run's policy, or keeps them for the next free reviewer.

    It is safe across threads. A call that raises has changed nothing. For a replay, `now` is an
    aware datetime that stands in for the clock.

    run: a finished run, or its folder.
    rule, roster, costs, explore, audit, settings: as in `predict`. `timezone` is one of those.
    period: what the limits hold for: a minute, hour, day, week or month.
    expected: a hint of the cases in a period, for `decide`. Unset: by the store or the run's log.
    due: the field that says when a submitted case must be final. Unset: after a day.
    lease: the minutes that a reviewer may hold a case. Unset: four times those expected, and at
        least 15, or else 30.
    store: a SQLite file or a PostgreSQL URL. Unset: all is kept in memory.

    >>> router = l2d.Router(run)
    >>> router.answer("P1", router.decide(case)["expert"], "fraud")["prediction"]
    'fraud'
    """

    def __init__(
        self,
        run: StrPath,
        *,
        rule: Any = None,
        roster: Any = None,
        costs: Any = None,
        expected: int | None = None,
        period: str = "day",
        explore: float | None = None,
        audit: float | None = None,
        store: StrPath | None = None,
        due: str | None = None,
        lease: float | None = None,
        **settings: Any,
    ) -> None:
        terms = {"rule": rule, "roster": roster, "costs": costs}
        changes = terms | {"explore": explore, "audit": audit}
        self._service = open_service(
            run, store, Period(period, expected), Deadlines(due, lease), settings, **changes
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def decide(self, case: Mapping[str, Any], now: Now = None) -> dict[str, Any]:
        """The queue's columns for one case, with `expert` None if it is kept.

        The same case gets that decision again, and uses no further capacity. Its id with other
        values is refused.
        """
        return self._service.decide([case], _moment(now))[0]

    def decide_all(
        self, cases: Sequence[Mapping[str, Any]], now: Now = None
    ) -> list[dict[str, Any]]:
        """Decide several cases in order, which is faster than one call for each."""
        return self._service.decide(cases, _moment(now))

    def submit(self, case: Mapping[str, Any], now: Now = None) -> dict[str, Any]:
        """The model's decision, at once. With the `status` waiting, a reviewer may yet take it."""
        return self._service.submit([case], _moment(now))[0]

    def submit_all(
        self, cases: Sequence[Mapping[str, Any]], now: Now = None
    ) -> list[dict[str, Any]]:
        """Submit several cases, which is faster than one call for each."""
        return self._service.submit(cases, _moment(now))

    def next(self, expert: str, now: Now = None) -> dict[str, Any] | None:
        """The waiting case most worth this expert's time, with its fields under `case`, or None.

        It is theirs alone until they answer or skip it, or its `lease` ends.
        """
        handed = self._service.next({"expert": expert}, _moment(now))
        return handed[0] if handed else None

    def answer(
        self, id: Any, expert: str, answer: Any = None, now: Now = None, **more: Any
    ) -> dict[str, Any]:
        """Take an expert's answer, with any `confidence`, `price`, `outcome` or `minutes`.

        Returns the case's decision now: the final label, or whom to ask next. An answer that
        comes once the label is final, or for a queued case that someone else holds, is logged
        and changes nothing.
        """
        reply = {"id": id, "expert": expert, **more} | (
            {} if answer is None else {"answer": answer}
        )
        return self._service.answer([reply], _moment(now))[0]

    def correct(
        self, id: Any, expert: str, answer: Any, now: Now = None, **more: Any
    ) -> dict[str, Any]:
        """Replace an expert's answer, and with it the final label unless the case is past due."""
        reply = {"id": id, "expert": expert, "answer": answer, **more}
        return self._service.correct([reply], _moment(now))[0]

    def skip(self, id: Any, expert: str, now: Now = None) -> dict[str, Any]:
        """Put a case back for the others. This expert does not get it again."""
        return self._service.skip([{"id": id, "expert": expert}], _moment(now))[0]

    def decision(self, id: Any, now: Now = None) -> dict[str, Any]:
        """A case's decision as it stands, with the `status` waiting, assigned or final."""
        return self._service.decisions([id], _moment(now))[0]

    def settled(self, since: int = 0, now: Now = None) -> dict[str, Any]:
        """Up to 1,000 `decisions` that became final after a cursor, and the next `cursor`.

        A label that is corrected comes again.
        """
        return self._service.settled(since, MOST_ITEMS, _moment(now))

    def label(self, id: Any, label: Any) -> None:
        """Note a case's truth, for the next log."""
        self._service.label([{"id": id, "label": label}])

    def set_roster(self, roster: Any) -> None:
        """Change who is in, from now on. The capacity that this period has used stays used."""
        self._service.set_roster(roster)

    def close(self) -> None:
        """Let go of the store. Leaving a `with` block does so too."""
        self._service.close()


def open_service(
    run: StrPath,
    store: StrPath | None,
    period: Period,
    deadlines: Deadlines,
    settings: Mapping[str, Any],
    **changes: Any,
) -> Service:
    """A service that decides by a run's policy, with these `changes` to it."""
    folder = RunFolder.open(run)
    predictor, name = Predictor.load(folder, settings, **changes), _name_of(folder)
    if isinstance(reader := predictor.scorer.reader, TableEncoder):
        reader.embedding.encoders  # noqa: B018 (They are loaded and checked before the first case.)
    config, schema, trained = predictor.policy.config, predictor.schema, folder.settings
    times = (
        folder.test().in_zone(trained.timezone, config.timezone).cases.log_times
        if config.time
        else None
    )
    usual = Volume.of(times, period.name, trained.period)
    period = replace(period, timezone=config.timezone)
    is_read = key(deadlines.due) in map(
        key, [*schema.numbers, *schema.categories, config.time or ""]
    )
    layout = Layout.of(config, predictor.policy.task.experts, None if is_read else deadlines.due)
    with ExitStack() as on_failure:
        on_failure.callback((ledger := _ledger(store, folder)).close)
        ledger.name_run(name, asdict(layout))
        if changes.get("costs") is not None:
            latest = [record.inputs for record in ledger.latest(SAMPLED)]
            check_roster(Terms(costs=predictor.policy.terms.costs), predictor, latest, starts=True)
        books = Books(name, predictor, period, usual, ledger, changes.get("roster") is not None)
        service = Service(books, deadlines)
        on_failure.pop_all()
    return service


def _moment(now: Now) -> float | None:
    return None if now is None else timestamp(now)


def _name_of(run: RunFolder) -> str:
    """Its folder's name, which a run's key completes where that was renamed."""
    name, key = run.path.resolve().name, run.header.key[:8]
    return name if key in name else f"{name}-{key}"


def _ledger(store: StrPath | None, run: RunFolder) -> Ledger:
    if store is None:
        return Memory()
    import_extra("alembic", "serve")
    from l2d.serving.database import url_of
    from l2d.serving.store import Store

    url = url_of(store)
    is_file = url.get_backend_name() == "sqlite"
    if is_file and run.path.resolve() in Path(url.database or "").resolve().parents:
        raise InputError(
            f"The store {store} lies in the run, which stays as it is. Put it elsewhere."
        )
    return Store(store)
