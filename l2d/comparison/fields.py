"""A run's config as flat fields of text, and which of those tell runs apart."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from l2d.core.errors import unknown
from l2d.core.files import short_name
from l2d.core.settings import specs
from l2d.core.settings.config import BESIDE, HARDWARE, NETWORK, PARTS, reads_a_table
from l2d.runs.stored import Hashes

Fields = Mapping[str, str]

# Fields that follow from others, and so tell no runs apart. `team` is the number of experts.
IMPLIED = ("team", "frozen.rule")

_METHOD = ("learner", "rule", "skill", "calibrate", "refit", "frozen", *NETWORK)
_WATCHERS = ("metrics", "callbacks")
_FIRST = ("dataset", "expert", "learner", "surrogate", "alpha", "backbone")
_ALIASES = {"experts": "expert", "surrogate.alpha": "alpha"}


def fields_of(config: Mapping[str, Any], hashes: Hashes) -> dict[str, str]:
    """A config as flat fields, such as `surrogate`, `surrogate.phi` and `surrogate.source`."""
    skipped = (*PARTS, *HARDWARE, "preset", "seed", *(() if config["surrogate"] else NETWORK))
    fields = {k: _text(value) for k, value in config.items() if k not in skipped}
    if not reads_a_table(config):
        fields |= _part_fields("dataset", (config["dataset"],))
    else:
        fields["dataset"] = short_name(config["dataset"])
        fields |= {name: short_name(config[name]) if config[name] else "none" for name in BESIDE}
    if config["roster"] is not None:
        seats = (" ".join(map(_text, seat.values())) for seat in config["roster"])
        fields["roster"] = "; ".join(seats)
    fields["data"] = hashes.data[:8]
    # Each seed has a first stage of its own, so its path would part every seed from the others.
    fields["frozen"] = _text(config["frozen"] is not None)
    for name in ("learner", "surrogate", "backbone"):
        fields |= _part_fields(name, (config[name] or "none",))
    fields |= _part_fields("expert", tuple(config["experts"]))
    for name, digest in hashes.source.items():
        if digest and name not in _WATCHERS:
            fields[f"{_ALIASES.get(name, name)}.source"] = digest[:8]
    return {_ALIASES.get(name, name): value for name, value in fields.items()}


def differing(records: Sequence[Fields]) -> list[str]:
    """`dataset`, and every field that differs between runs on one data set."""
    names = sorted({name for fields in records for name in fields} - {*IMPLIED}, key=_place)

    def differs(name: str) -> bool:
        # Two parts are bound to differ in their source; it matters when one part does.
        part = name.removesuffix(".source") if name.endswith(".source") else "dataset"
        seen: dict[tuple[str | None, ...], str] = {}
        for fields in records:
            context = (fields["dataset"], fields.get(part))
            if name in fields and seen.setdefault(context, fields[name]) != fields[name]:
                return True
        return False

    shown = [name for name in names if name == "dataset" or differs(name)]
    explained = any(name.startswith("dataset.") for name in shown)
    return [name for name in shown if name != "data" or not explained]


def with_parameters(names: Sequence[str], records: Sequence[Fields]) -> list[str]:
    """These fields, and the parameters of the parts among them, even those that all runs share."""
    known = {name for fields in records for name in fields if not name.endswith(".source")}
    parts = set(names) - {"frozen"}
    return sorted({*names, *(name for name in known if owner(name) in parts)}, key=_place)


def field_name(name: str, records: Sequence[Fields]) -> str:
    """The field that a user means: `k` is `expert.k` where no other part has a `k`."""
    known = sorted({each for fields in records for each in fields}, key=_place)
    part, dot, rest = name.strip().replace("-", "_").partition(".")
    full = _ALIASES.get(part, part) + dot + rest
    matches = [each for each in known if each.partition(".")[2] == full]
    if (full := _ALIASES.get(full, full)) in known:
        return full
    if len(matches) == 1:
        return matches[0]
    raise unknown("field", name, known)


def owner(name: str) -> str:
    """The part that a field belongs to, or the field itself."""
    return "surrogate" if name == "alpha" else name.partition(".")[0]


def is_method(name: str) -> bool:
    """Whether a field describes the method (say, the loss) rather than the setting (the data)."""
    return owner(name) in _METHOD


def goes_with(name: str, chosen: str) -> bool:
    """Whether a field is `chosen`, or is bound to differ where that does."""
    if {"team", "expert"} == {owner(name), chosen}:
        return True
    return chosen in (name, owner(name)) or (chosen == "learner" and owner(name) in NETWORK)


def sort_key(value: str) -> tuple[float, str]:
    """Numbers by size, then text."""
    guess = specs.Bare(value).guess()
    return (guess, "") if type(guess) in (int, float) else (math.inf, value)


@cache
def _part_fields(kind: str, team: tuple[str, ...]) -> dict[str, str]:
    parsed = [specs.parse(spec) for spec in team]
    counts = Counter(spec.name for spec in parsed)
    names = [name if count == 1 else f"{name} ×{count}" for name, count in counts.items()]
    fields = {kind: "+".join(names) or "recorded"}
    for key in dict.fromkeys(key for spec in parsed for key in spec.params):
        values = [_text(spec.params[key]) for spec in parsed if key in spec.params]
        fields[f"{kind}.{key}"] = values[0] if len(set(values)) == 1 else "+".join(values)
    return fields


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str) else specs.spell(value)


def _place(name: str) -> tuple[int, str]:
    part = name.partition(".")[0]
    return (_FIRST.index(part) if part in _FIRST else len(_FIRST) + (name == "rule"), name)
