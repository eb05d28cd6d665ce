"""One run's verdict, baselines and notes, as text for the page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from l2d.core.errors import InputError
from l2d.core.files import short_name
from l2d.core.phrases import percent, short_rule
from l2d.evaluation.summary import stored_summary
from l2d.reporting import wording
from l2d.reporting.reasons import reasons
from l2d.runs.folder import RunFolder


@dataclass(frozen=True)
class Verdict:
    """Each of `tables` starts with its header."""

    name: str
    setting: str
    text: str
    headline: str
    reasons: list[str]
    tables: list[wording.Rows]
    specialities: wording.Rows
    notes: list[str]


def verdict_of(run: RunFolder) -> Verdict:
    config, name = run.config, run.path.resolve().name
    method = (
        f"surrogate {config['surrogate']}"
        if config["surrogate"]
        else f"learner {config['learner']}"
    )
    method = method if run.header.task.has_model else "routed by outcomes"
    setting = (
        f"{short_name(config['dataset'])}; {method}; "
        f"rule {short_rule(config['rule'])}; seed {config['seed']}"
    )
    try:
        test = stored_summary(run)
    except InputError as error:  # An older run's rule may be installed no longer.
        return Verdict(
            name, f"{setting}.", run.metrics["test"]["verdict"], "", [], [], [], [str(error)]
        )
    tables = [wording.load_rows(test), wording.baseline_rows(test), wording.class_rows(test)]
    tables += [wording.frontier_rows(test), wording.staffing_rows(test)]
    notes = [*wording.fit_sentences(test), *test["forecast"]["notes"]]
    if test.get("staffing"):
        notes.insert(0, wording.staffing_sentence(test))
    headline = wording.headline(test)
    if test.get("frontier"):
        headline += f" {wording.parity_sentence(test)}"
    if not wording.is_replay_the_forecast(test):
        notes.append(wording.replay_sentence(test))
    setting += f"; {test['forecast']['cases']:,} test cases."
    return Verdict(
        name,
        setting,
        test["verdict"],
        headline,
        reasons(test, config),
        list(filter(None, tables)),
        wording.speciality_rows(test),
        notes,
    )


def tally(runs: Sequence[RunFolder]) -> str:
    """The verdicts and forecasts of more runs than a page can give one by one."""
    tests = [run.metrics["test"] for run in runs]
    helped = Counter(test["helped"] for test in tests)
    text = f"Deferring clearly helped in {helped[True] or 'none'} of these {len(runs):,} runs."
    if helped[False]:
        text += f" In {helped[False]:,} it did not."
    if helped[None]:
        text += f" In {helped[None]:,} the test cases cannot tell."
    if rates := [test["forecast"]["accuracy"] for test in tests if "forecast" in test]:
        low, high = percent(min(rates)), percent(max(rates))
        text += f" Forecasts run from {low} to {high} right."
    return text
