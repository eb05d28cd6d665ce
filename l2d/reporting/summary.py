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


Block = Table | str


@dataclass(frozen=True)
class Summary:
    """A verdict and the paragraphs that explain it.

    findings: the tables behind it, and those that were asked for. They fit a screen.
    details: further tables, and how the models were fitted.
    notes: what the figures take for granted.
    """

    verdict: str
    lead: list[str]
    findings: list[Block]
    details: list[Block]
    notes: list[str]


def summary_of(test: Json, config: Json) -> Summary:
    """Lay out the `test` object of the JSON output. Tables that have no rows are left out."""
    forecast = test["forecast"]
    basis = f"Rule {short_rule(config['rule'])}, on {forecast['cases']:,} test cases."
    notes = [f"Note: {note}" for note in forecast["notes"]]
    if test["truth"]["source"] == "agreement":
        lead = [f"{truths.agreement_sentence(test)} {basis}"]
        return Summary(test["verdict"], lead, _filled(_on_agreement(test)), [], notes)
    lead = [f"{wording.headline(test)} {basis}", *truths.basis(test), *reasons(test, config)]
    if test.get("against"):
        lead.insert(1, wording.against_sentence(test))
    return Summary(test["verdict"], lead, _filled(_findings(test)), _filled(_details(test)), notes)


def _filled(blocks: Iterator[Block]) -> list[Block]:
    return [block for block in blocks if isinstance(block, str) or block.rows]


def _on_agreement(test: Json) -> Iterator[Block]:
    yield Table(truths.agreement_rows(test), title=truths.LEVELS)
    yield Table(truths.curve_rows(test))
    yield Table(truths.group_rows(test))


def _findings(test: Json) -> Iterator[Block]:
    criterion = test["criterion"]
    if wording.cannot_tell(test):
        yield Table(truths.with_accuracies([row[:2] for row in wording.load_rows(test)], test))
        yield Table(wording.metric_rows(test))
        yield Table(by_group.group_rows(test, "Group", test["groups"], criterion))
        return
    if test["experts"]:
        yield Table(truths.with_accuracies(wording.load_rows(test), test))
        yield Table(wording.baseline_rows(test))
    if test["frontier"]:
        yield Table(wording.frontier_rows(test))
        yield wording.parity_sentence(test)
    if test["staffing"] and (wording.staffing_rows(test) or wording.hour_rows(test)):
        yield Table(wording.staffing_rows(test))
        yield Table(wording.hour_rows(test))
        yield wording.staffing_sentence(test)
    yield Table(wording.metric_rows(test))
    for name in dict.fromkeys([criterion, "accuracy"]):
        yield Table(by_group.group_rows(test, "Group", test["groups"], name))
    yield Table(by_group.error_rows(test), labels=2)
    yield from by_group.gap_sentences(test) if test["classes"] else ()


def _details(test: Json) -> Iterator[Block]:
    if not wording.cannot_tell(test):
        yield Table(wording.class_rows(test))
        yield Table(wording.speciality_rows(test), labels=2)
        yield Table(by_group.group_rows(test, "Period", test["periods"], test["criterion"]))
        if not wording.is_replay_the_forecast(test):
            yield wording.replay_sentence(test)
        elif test["experts"] and "mix" not in test["forecast"]["baselines"]:
            title = "If the cases that gain most were deferred instead, with no capacities:"
            yield Table(wording.budget_rows(test), title=title)
    yield from wording.fit_sentences(test)
