"""One run's verdict, baselines and notes, as text for the page."""

from dataclasses import dataclass

from l2d.base.errors import InputError
from l2d.base.files import short_name
from l2d.evaluation import wording
from l2d.evaluation.summary import stored_summary
from l2d.runs.folder import RunFolder


@dataclass(frozen=True)
class Verdict:
    """Each of `tables` starts with its header."""

    name: str
    setting: str
    text: str
    headline: str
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
    setting = (
        f"{short_name(config['dataset'])}; {method}; "
        f"rule {wording.short_rule(config['rule'])}; seed {config['seed']}"
    )
    try:
        test = stored_summary(run)
    except InputError as error:  # An older run's rule may be installed no longer.
        return Verdict(
            name, f"{setting}.", run.metrics["test"]["verdict"], "", [], [], [str(error)]
        )
    tables = [wording.load_rows(test), wording.rival_rows(test), wording.class_rows(test)]
    notes = [*wording.fit_sentences(test), *test["forecast"]["notes"]]
    if not wording.is_replay_the_forecast(test):
        notes.append(f"{wording.replay_sentence(test)} The figures below show the replay.")
    setting += f"; {test['forecast']['cases']:,} test cases."
    return Verdict(
        name,
        setting,
        test["verdict"],
        wording.headline(test),
        list(filter(None, tables)),
        wording.speciality_rows(test),
        notes,
    )
