"""One run's verdict, baselines and notes, as text for the page."""

from dataclasses import dataclass

from l2d.evaluation.wording import coverage_sentence, rival_rows, short_rule
from l2d.runs.folder import RunFolder


@dataclass(frozen=True)
class Verdict:
    name: str
    setting: str
    text: str
    header: list[str]
    rows: list[list[str]]
    coverage: str
    notes: list[str]


def verdict_of(run: RunFolder) -> Verdict:
    test, config = run.metrics["test"], run.config
    header, *rows = rival_rows(test)
    return Verdict(
        run.path.resolve().name,
        f"{config['dataset']}; surrogate {config['surrogate']}; rule {short_rule(config['rule'])}; "
        f"seed {config['seed']}; {test['cases']:,} test cases.",
        test["verdict"],
        header,
        rows,
        coverage_sentence(test),
        test["notes"],
    )
