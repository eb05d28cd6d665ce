"""The paragraphs and tables of a run's summary, in the order that terminal and page both show."""

from collections.abc import Iterator
from dataclasses import dataclass

from l2d.core.files import Json
from l2d.core.phrases import Rows, short_rule
from l2d.reporting import by_group, truths, wording
from l2d.reporting.reasons import reasons


@dataclass(frozen=True)
class Table:
    """Rows of text, of which the first is the header. The first `labels` columns are words."""

    rows: Rows
    labels: int = 1
    title: str = ""


@dataclass(frozen=True)
class Summary:
    """A verdict, the paragraphs that explain it, the tables and sentences behind it, and notes."""

    verdict: str
    lead: list[str]
    details: list[Table | str]
    notes: list[str]


def summary_of(test: Json, config: Json) -> Summary:
    """Lay out the `test` object of the JSON output. Tables that have no rows are left out."""
    forecast, rule = test["forecast"], short_rule(config["rule"])
    if test["truth"]["source"] == "agreement":
        lead = [
            f"{truths.agreement_sentence(test)} Rule {rule}, on {forecast['cases']:,} test cases."
        ]
        levels = Table(truths.agreement_rows(test), title=truths.LEVELS)
        groups = Table(truths.group_rows(test))
        notes = [f"Note: {note}" for note in forecast["notes"]]
        return Summary(
            test["verdict"],
            lead,
            [t for t in (levels, Table(truths.curve_rows(test)), groups) if t.rows],
            notes,
        )
    headline = f"{wording.headline(test)} Rule {rule}, on {forecast['cases']:,} test cases."
    details = [block for block in _details(test) if isinstance(block, str) or block.rows]
    notes = [*wording.fit_sentences(test), *(f"Note: {note}" for note in forecast["notes"])]
    if not (wording.is_replay_the_forecast(test) or wording.cannot_tell(test)):
        notes.append(wording.replay_sentence(test))
    lead = [headline, *truths.basis(test), *reasons(test, config)]
    if test.get("against"):
        lead.insert(1, wording.against_sentence(test))
    return Summary(test["verdict"], lead, details, notes)


def _details(test: Json) -> Iterator[Table | str]:
    criterion = test["criterion"]
    if wording.cannot_tell(test):
        yield Table([row[:2] for row in wording.load_rows(test)])
        yield Table(truths.accuracy_rows(test))
        yield Table(wording.metric_rows(test))
        yield Table(by_group.group_rows(test, "Group", test["groups"], criterion))
        return
    if test["experts"]:
        yield Table(wording.load_rows(test))
        yield Table(wording.baseline_rows(test))
    yield Table(truths.accuracy_rows(test))
    yield Table(wording.class_rows(test))
    yield Table(wording.speciality_rows(test), labels=2)
    by_budget = test["experts"] and "mix" not in test["forecast"]["baselines"]
    if by_budget and wording.is_replay_the_forecast(test):
        title = "If the cases that gain most were deferred instead, with no capacities:"
        yield Table(wording.budget_rows(test), title=title)
    if test["frontier"]:
        yield Table(wording.frontier_rows(test))
        yield wording.parity_sentence(test)
    if test["staffing"]:
        yield Table(wording.staffing_rows(test))
        yield Table(wording.hour_rows(test))
        yield wording.staffing_sentence(test)
    yield Table(wording.metric_rows(test))
    for name in dict.fromkeys([criterion, "accuracy"]):
        yield Table(by_group.group_rows(test, "Group", test["groups"], name))
    yield Table(by_group.error_rows(test), labels=2)
    yield from by_group.gap_sentences(test) if test["classes"] else ()
    yield Table(by_group.group_rows(test, "Period", test["periods"], criterion))
