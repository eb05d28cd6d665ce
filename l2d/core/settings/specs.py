"""Specs, the text that names a part and its parameters: `topk:5,accuracy=1,name=ann`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from l2d.core.errors import InputError

_NAME = re.compile(r"\s*(.+?\.py:\w+|[^:,=]+?)\s*(?::(.*))?", re.DOTALL)
_KEY = re.compile(r"\s*([A-Za-z_][\w-]*)\s*=")
_QUOTED = re.compile(r"""\s*(?:"((?:[^"]|"")*)"|'((?:[^']|'')*)')\s*""")
_BARE = re.compile(r"""[^,\[\]"'=][^,\[\]=]*""")
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class Bare(str):
    """An unquoted value. The parameter's annotation decides whether it is text or a number."""

    def guess(self) -> Any:
        """The value that this spells where no annotation says."""
        if self.lower() in _WORDS:
            return _WORDS[self.lower()]
        for number in (int, float):
            try:
                value = number(self)
            except ValueError:
                continue
            return value if number is int or math.isfinite(value) else str(self)
        return str(self)


def plain(value: Any) -> Any:
    """`value` with every unquoted piece replaced by what it spells."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.guess() if isinstance(value, Bare) else value


@dataclass(frozen=True)
class Spec:
    """A part's name, the value of its first parameter if that came without a key, and the rest."""

    name: str
    first: tuple[Any, ...] = ()
    params: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        values = [spell(value) for value in self.first]
        values += [f"{key}={spell(value)}" for key, value in self.params.items()]
        return f"{self.name}:{','.join(values)}" if values else self.name


def parse(spec: Any) -> Spec:
    """Read a spec from text, from `{lova: {alpha: 1}}` or from `{name: lova, alpha: 1}`."""
    if isinstance(spec, Spec):
        return spec
    if isinstance(spec, Mapping):
        return _from_mapping(spec)
    match = _NAME.fullmatch(spec) if isinstance(spec, str) else None
    if match is None or not match[1].strip():
        raise _malformed(spec, "it does not start with a name")
    first: list[Any] = []
    params: dict[str, Any] = {}
    rest = match[2]
    while rest is not None:
        key = _KEY.match(rest)
        value, rest = _value(rest[key.end() :] if key else rest, spec)
        if key is None and (first or params):
            raise _malformed(spec, "only the first value may come without a key")
        if key is None:
            first.append(value)
        elif (name := key[1].replace("-", "_")) in params:
            raise _malformed(spec, f"{name} is given twice")
        else:
            params[name] = value
        if rest and rest[0] != ",":
            raise _malformed(spec, f"a comma is missing before {rest!r}")
        rest = rest[1:] if rest else None
    return Spec(match[1], tuple(first), params)


def spell(value: Any) -> str:
    """Write a value so that `parse` reads it back. What a spec cannot hold is named in <>."""
    if isinstance(value, Bare):
        return str(value)
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, int):
        return str(value)
    if hasattr(value, "tolist"):
        return spell(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if not isinstance(value, str):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    if re.fullmatch(r"[\w./+-]+", value) and Bare(value).guess() == value:
        return value
    return '"' + value.replace('"', '""') + '"'


def _from_mapping(spec: Mapping[Any, Any]) -> Spec:
    if isinstance(spec.get("name"), str):
        name, inner = spec["name"], {key: spec[key] for key in spec if key != "name"}
    elif len(spec) == 1:
        ((name, inner),) = spec.items()
    else:
        raise InputError(f"Cannot read the spec {dict(spec)}. Write it as {{lova: {{alpha: 1}}}}.")
    base = parse(name)
    if isinstance(inner, Mapping | None):
        params = {str(key).replace("-", "_"): value for key, value in (inner or {}).items()}
        return Spec(base.name, base.first, base.params | params)
    return Spec(base.name, (inner,), base.params)


def _value(text: str, spec: str) -> tuple[Any, str]:
    """Split one value off the front of `text`."""
    text = text.lstrip()
    if quoted := _QUOTED.match(text):
        mark = text[0]
        return (quoted[1] or quoted[2] or "").replace(mark * 2, mark), text[quoted.end() :]
    if bare := _BARE.match(text):
        return Bare(bare[0].strip()), text[bare.end() :]
    if not text.startswith("["):
        raise _malformed(spec, "a value is missing or a quote is not closed")
    items, text = [], text[1:].lstrip()
    while not text.startswith("]"):
        item, text = _value(text, spec)
        items.append(item)
        if not text.startswith((",", "]")):
            raise _malformed(spec, "a list is not closed")
        text = text.removeprefix(",").lstrip()
    return items, text[1:].lstrip()


def _malformed(spec: object, cause: str) -> InputError:
    return InputError(
        f"Cannot read the spec {spec!r}: {cause}. "
        "Write NAME, NAME:VALUE or NAME:VALUE,key=value, as in topk:5,accuracy=0.9."
    )
