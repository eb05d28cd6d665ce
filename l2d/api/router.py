"""`l2d.Router`: who gets each case, as the cases come."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from l2d.core.errors import InputError, import_extra
from l2d.core.files import StrPath
from l2d.inference.predictor import Predictor
from l2d.models.encoder import TableEncoder
from l2d.runs.folder import RunFolder
from l2d.serving.ledger import Ledger, Memory
from l2d.serving.log import Layout
from l2d.serving.service import Period, Service


class Router:
    """Decides single cases by a run's policy, and spreads each period's limits over its cases.

    It is safe across threads. A call that raises has changed nothing.

    run: a finished run, or its folder.
    rule, roster, costs, explore, audit, settings: as in `predict`.
    period: what the limits hold for: a minute, hour, day, week or month, in UTC.
    expected: the number of cases in a period. Unset: that of the last one.
    store: a SQLite file or a PostgreSQL URL. Unset: counts are kept in memory.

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
        **settings: Any,
    ) -> None:
        terms = {"rule": rule, "roster": roster, "costs": costs}
        changes = terms | {"explore": explore, "audit": audit}
        self._service = open_service(run, store, Period(period, expected), settings, **changes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def decide(self, case: Mapping[str, Any]) -> dict[str, Any]:
        """The queue's columns for one case, with `expert` None if it is kept.

        The same case gets that decision again, and uses no further capacity. Its id with other
        values is refused.
        """
        return self._service.decide([case])[0]

    def decide_all(self, cases: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Decide several cases in order, which is faster than one call for each."""
        return self._service.decide(cases)

    def answer(self, id: Any, expert: str, answer: Any = None, **more: Any) -> dict[str, Any]:
        """Take an expert's answer, with any `confidence`, `price` or `outcome`.

        Returns the case's decision now: the final label, or whom to ask next. An answer that
        comes once the label is final is logged, and changes nothing.
        """
        given = {} if answer is None else {"answer": answer}
        return self._service.answer([{"id": id, "expert": expert, **given, **more}])[0]

    def label(self, id: Any, label: Any) -> None:
        """Note a case's truth, for the next log."""
        self._service.label([{"id": id, "label": label}])

    def set_roster(self, roster: Any) -> None:
        """Change who is in, from now on. The capacity that this period has used stays used."""
        self._service.set_roster(roster)

    def close(self) -> None:
        self._service.close()


def open_service(
    run: StrPath, store: StrPath | None, period: Period, settings: Mapping[str, Any], **changes: Any
) -> Service:
    """A service that decides by a run's policy, with these `changes` to it."""
    folder = RunFolder.open(run)
    predictor, name = Predictor.load(folder, settings, **changes), _name_of(folder)
    if isinstance(reader := predictor.scorer.reader, TableEncoder):
        reader.embedding.encoders  # noqa: B018 (They are loaded and checked before the first case.)
    ledger, policy = _ledger(store, folder), predictor.policy
    with ExitStack() as on_failure:
        on_failure.callback(ledger.close)
        ledger.name_run(name, asdict(Layout.of(policy.config, policy.task.experts)))
        service = Service(name, predictor, period, ledger, changes.get("roster") is not None)
        on_failure.pop_all()
    return service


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
