"""Which runs share a panel or a line, and what each is called.

A method is a learner, or a network's surrogate, with its parameters. A setting is everything else
but the rule.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

from l2d.comparison.fields import differing, owner
from l2d.comparison.groups import Group, grouped, split
from l2d.comparison.metrics import METRICS, is_rate, spoken
from l2d.comparison.record import Record
from l2d.core.settings.config import NETWORK
from l2d.reporting.charts import Mean
from l2d.runs.folder import RunFolder

_SPELLINGS = {"lova": "LOvA", "ova": "OvA"}
_SYMBOLS = {"alpha": "α", "expert.k": "k"}


class Arrangement:
    """Records in groups of seeds. A group holds no two runs that differ in any field."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._differing = differing([record.fields for record in records])
        names = [*self._differing, "learner", "surrogate", "alpha", "expert.k", "team", "rule"]
        self._names = list(dict.fromkeys(names))
        # The table has named the repeated seeds already.
        self.groups = grouped(records, self._names, [])
        paths = {group.values["dataset"] for group in self.groups}
        short = {path: PurePath(path).name for path in paths}
        self._datasets = short if len(set(short.values())) == len(paths) else {p: p for p in paths}
        self._of_method = [*self._of("learner"), *self._of("surrogate")]
        if len({group.values["surrogate"] == "none" for group in self.groups}) > 1:
            # Only a network has these, so they would part it from the other learners.
            self._of_method += [name for name in self._names if owner(name) in NETWORK]
            self._of_method = list(dict.fromkeys(self._of_method))
        self._variants = defaultdict(set)
        for group in self.groups:
            for name in self._of_method:
                self._variants[_method(group), name].add(group.values[name])

    def title(self, subject: str) -> str:
        """A figure's title, which names the data set unless the panels do."""
        first, *others = self._datasets.values()
        return subject if others else f"{subject}: {first}"

    def panels(self, without: str = "", by_rule: bool = False) -> dict[str, list[Group]]:
        """The groups of each setting, by title. The field `without` is left to the x axis."""
        apart = [without, *self._of_method, *([] if by_rule else self._of("rule"))]
        if without == "team":
            apart += self._of("expert")
        settings = split(self.groups, lambda group: group.key(apart))
        shown = [name for name in self._differing if name not in apart]
        if len(self._datasets) == 1:
            shown.remove("dataset")
        if by_rule and "rule" not in shown:
            shown.append("rule")
        titled: dict[str, list[Group]] = {}
        for groups in settings:
            title = self._spell(groups[0], shown)
            titled[f"{title} ({len(titled) + 1})" if title in titled else title] = groups
        return titled

    def method(self, group: Group, without: str = "") -> str:
        """The learner or the surrogate, with those of its parameters that vary."""
        method = _method(group)
        own = [name for name in self._of_method if name != without]
        varied = [name for name in own if len(self._variants[method, name]) > 1]
        parts = [_SPELLINGS.get(method, method), self._spell(group, varied)]
        return ", ".join(filter(None, parts))

    def rule(self, group: Group) -> str:
        return self._spell(group, self._of("rule"))

    def rule_if_several(self, group: Group) -> str:
        return self.rule(group) * any(name in self._differing for name in self._of("rule"))

    def method_and_rule(self, group: Group) -> str:
        return ", ".join(filter(None, [self.method(group), self.rule_if_several(group)]))

    def _of(self, part: str) -> list[str]:
        return [name for name in self._names if owner(name) == part]

    def _spell(self, group: Group, names: Iterable[str]) -> str:
        words = []
        for name in names:
            if not (value := group.values[name]):
                continue
            if name == "dataset":
                words.append(self._datasets[value])
            elif name in ("rule", "expert", "backbone"):
                words.append(f"{name} {value}")
            else:
                words.append(f"{_SYMBOLS.get(name, name.removeprefix('surrogate.'))} = {value}")
        return ", ".join(words)


def _method(group: Group) -> str:
    return group.values["learner" if group.values["surrogate"] == "none" else "surrogate"]


def without_idle_rules(records: Sequence[Record], metric: str) -> Sequence[Record]:
    """Each run once and with no rule, if no rule changes this metric; or else `records`."""
    once: dict[object, Record] = {}
    for record in records:
        fields = {name: value for name, value in record.fields.items() if owner(name) != "rule"}
        key = (record.seed, *sorted(fields.items()))
        first = once.setdefault(key, replace(record, fields=fields))
        if first.metrics.get(metric) != record.metrics.get(metric):
            return records
    # With one rule nothing shows that it makes no difference, so it keeps its name.
    return list(once.values()) if len(once) < len(records) else records


def runs_of(group: Group) -> list[RunFolder]:
    return [record.run for record in group.records.values() if record.run]


def mean_of(group: Group, metric: str) -> Mean | None:
    return Mean.of((record.metrics.get(metric) for record in group.records.values()), scale(metric))


def scale(metric: str) -> int:
    return 100 if is_rate(metric) else 1


def in_words(metric: str) -> str:
    """A metric's name for a title. A user's metric keeps its spelling."""
    return spoken(metric).capitalize() if metric in METRICS else metric


def axis_label(metric: str) -> str:
    return in_words(metric) + " (%)" * is_rate(metric)
