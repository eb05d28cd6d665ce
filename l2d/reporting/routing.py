"""Who gets which class."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from l2d.comparison.groups import Group
from l2d.evaluation.outcome import ratio
from l2d.reporting.arrangement import Arrangement, runs_of
from l2d.reporting.charts import MOST_PANELS, Chart, Grid, Mean, fitted

_MOST_CLASSES = 20
_MOST_ROWS = 12

# For each seed, the stored account of each class.
_Seeds = Sequence[dict[str, dict[str, Any]]]


def routing_charts(runs: Arrangement) -> list[Chart]:
    """A panel for each method, or one for all the methods that share a single expert."""
    drawn: list[tuple[Grid, list[str]]] = []
    for title, groups in runs.panels().items():
        experts = runs_of(groups[0])[0].header.task.experts
        if not runs_of(groups[0])[0].header.task.has_model:
            continue
        if len(experts) == 1 and len(groups) > 1:
            drawn.append(_methods(runs, _joined(title, f"sent to {experts[0]}"), groups))
        elif experts:
            drawn += [_team(_joined(title, runs.method_and_rule(g)), g) for g in groups]
    rules = {group.values["rule"] for group in runs.groups}
    rule = f"the rule {min(rules)}" if len(rules) == 1 else "each run's own rule"
    caption = f"Where the test cases of each true class go under {rule}, as a mean over seeds."
    title, axes = runs.title("Who gets which class"), ("True class", "Share of the class (%)")
    grids = [grid for grid, _ in drawn]
    notes = list(dict.fromkeys(note for _, some in drawn[:MOST_PANELS] for note in some))
    return fitted(Chart("who-gets-which-class", title, caption, *axes, grids=grids, left_out=notes))


def _methods(runs: Arrangement, title: str, groups: Sequence[Group]) -> tuple[Grid, list[str]]:
    shown = groups[:_MOST_ROWS]
    classes, notes = _classes([seed for group in shown for seed in _seeds(group)])
    if len(groups) > len(shown):
        notes.append(f"all but the first {len(shown)} of {len(groups):,} methods")
    teams = {group: runs_of(group)[0].header.task.experts for group in shown}
    shares = [_shares(_seeds(group), classes, team) for group, team in teams.items()]
    return Grid(title, list(map(runs.method_and_rule, shown)), classes, shares), notes


def _team(title: str, group: Group) -> tuple[Grid, list[str]]:
    seeds, experts = _seeds(group), runs_of(group)[0].header.task.experts
    classes, notes = _classes(seeds)
    named, others = experts, []
    if len(experts) > _MOST_ROWS:
        loads: Counter[str] = Counter()
        for seed in seeds:
            for name in seed.keys() & classes:
                loads.update(seed[name]["deferred_to"])
        busiest = sorted(experts, key=lambda name: -loads[name])
        named, others = busiest[: _MOST_ROWS - 1], busiest[_MOST_ROWS - 1 :]
        busy = f"the {len(named)} busiest of {len(experts):,} experts"
        notes.append(f"separate rows for all but {busy}")
    rows = ["the model", *named]
    shares = [_shares(seeds, classes, None), *(_shares(seeds, classes, [name]) for name in named)]
    if others:
        rows.append(f"{len(others):,} other experts")
        shares.append(_shares(seeds, classes, set(others)))
    return Grid(title, rows, classes, shares), notes


def _classes(seeds: _Seeds) -> tuple[list[str], list[str]]:
    """The classes to show, in their own order, and a note if those are not all."""
    names = list(dict.fromkeys(name for seed in seeds for name in seed))
    if len(names) <= _MOST_CLASSES:
        return names, []
    kept = dict(zip(names, _shares(seeds, names, None), strict=True))
    order = sorted(names, key=lambda name: (kept[name] is None, kept[name] or 0))
    note = f"all but the {_MOST_CLASSES} most deferred of {len(names):,} classes"
    return [name for name in names if name in order[:_MOST_CLASSES]], [note]


def _shares(
    seeds: _Seeds, classes: Sequence[str], experts: Collection[str] | None
) -> list[float | None]:
    """The per cent of each class that goes to these experts, or with None to the model."""

    def share(row: dict[str, Any]) -> float | None:
        if experts is None:
            return ratio(row["kept"], row["cases"])
        sent = sum(n for name, n in row["deferred_to"].items() if name in experts)
        return ratio(sent, row["cases"])

    means = [Mean.of((share(s[name]) for s in seeds if name in s), 100) for name in classes]
    return [None if mean is None else mean.value for mean in means]


def _seeds(group: Group) -> _Seeds:
    return [run.metrics["test"]["classes"] for run in runs_of(group)]


def _joined(setting: str, subject: str) -> str:
    return f"{setting}: {subject}" if setting else subject
