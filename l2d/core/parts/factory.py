"""From a spec to a part, and from a part back to the spec that would make it again."""

import copy
import importlib
import inspect
import sys
import typing
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pydantic

from l2d.core.errors import InputError, listing, unknown
from l2d.core.files import existing_file
from l2d.core.parts import registry
from l2d.core.parts.base import Part, constructed_with
from l2d.core.settings import specs

_TYPES = pydantic.ConfigDict(
    arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True
)
_FILE_MODULE = "_l2d_file_"


def create(kind: str, spec: Any, **params: Any) -> Any:
    """Make a part, such as a loss or a rule, from its spec.

    kind: "surrogate", "rule" or another that `l2d list` shows.
    spec: text such as "lova:alpha=1" or "my_loss.py:Mine", a mapping, or an instance.
    params: parameters that override the spec's own.
    Returns the part. An instance is returned as it is, unless there are `params`.

    >>> l2d.create("rule", "budget:0.2", price=0.05).price
    0.05
    """
    kind = registry.valid_kind(kind)
    if isinstance(spec, Part):
        if spec.kind != kind:
            raise InputError(f"{type(spec).__name__} is a {spec.kind}, where a {kind} is needed.")
        if not params:
            return spec
        cls, name, given = type(spec), type(spec).__name__, arguments(spec)
    else:
        parsed = specs.parse(spec)
        cls, name = part_class(kind, parsed.name), parsed.name
        given = _named(parsed, cls)
    given |= params
    accepted = parameters(cls)
    for key in given.keys() - accepted.keys():
        raise unknown(f"parameter of the {kind} {name}:", key, accepted)
    missing = [key for key, each in accepted.items() if each.default is each.empty]
    if missing := [key for key in missing if key not in given]:
        raise InputError(f"The {kind} {name} needs {listing(missing)}: {name}:{missing[0]}=VALUE.")
    try:
        part = cls(**{key: _typed(cls, key, value) for key, value in given.items()})
    except ValueError as error:
        raise InputError(f"In the {kind} {name}: {error}") from error
    if kind == "surrogate" and "_modules" not in vars(part):
        raise InputError(f"The __init__ of {name} must call super().__init__() first.")
    return part


def afresh(part: Part, was_instance: bool) -> Any:
    """A part for one run alone: a copy of a caller's instance, or else constructed anew."""
    return copy.deepcopy(part) if was_instance else type(part)(**arguments(part))


def part_class(kind: str, name: str) -> type:
    """Import the class of a registered name, or of `file.py:Class`."""
    if name.partition(",")[0].endswith(".py") or (".py:" in name and "," in name):
        raise InputError(f"Cannot read {name!r}. Write file.py:Class, or file.py:Class:key=value.")
    target = name if ".py:" in name else registry.lookup(kind, name).target
    source, _, attribute = target.rpartition(":")
    path = existing_file(source).resolve() if ".py:" in name else None
    try:
        module = _import_file(path, path.read_bytes()) if path else importlib.import_module(source)
        cls = getattr(module, attribute)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"The {kind} {name} did not load ({cause}). Mend {source}.") from error
    if not (isinstance(cls, type) and issubclass(cls, Part) and cls.kind == kind):
        base = "DeferralRule" if kind == "rule" else kind.title()
        raise InputError(f"{target} is not a {kind}. Make it a subclass of l2d.{base}.")
    return cls


def parameters(cls: type) -> dict[str, inspect.Parameter]:
    """The constructor's named parameters."""
    _, *rest = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
    return {p.name: p for p in rest if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def arguments(part: Part) -> dict[str, Any]:
    """What `part` was constructed with, every default filled in."""
    args, kwargs = constructed_with(part)
    accepted = parameters(type(part))
    defaults = {key: parameter.default for key, parameter in accepted.items()}
    return defaults | dict(zip(accepted, args, strict=False)) | kwargs


def describe(part: Part) -> str:
    """The full spec of a part. A class that no plugin registers is named as `file.py:Class`."""
    cls = type(part)
    target = f"{cls.__module__}:{cls.__qualname__}"
    names = [entry.name for entry in registry.list_parts(part.kind) if entry.target == target]
    module = cls.__module__.removeprefix(_FILE_MODULE)
    name = names[0] if names else f"{module}.py:{cls.__name__}"
    return str(specs.Spec(name, (), arguments(part)))


def recreate(kind: str, spec: str) -> Any:
    """Make a part that a stored run names. Only installed plugins are imported, never a file."""
    if not is_installed(spec):
        raise InputError(
            f"This run's {kind}, {spec}, came from a file or a Python object, and a stored run "
            f"never imports those. Install it as a plugin and train again. To resume, "
            f"it is enough to name it again with --{kind}."
        )
    return create(kind, spec)


def is_installed(spec: str) -> bool:
    """Whether a stored spec names a plugin's part, and neither a file nor a Python object."""
    parsed = specs.parse(spec)
    objects = [v for v in parsed.params.values() if isinstance(v, specs.Bare) and v[0] == "<"]
    return ".py:" not in parsed.name and not objects


@cache
def _import_file(path: Path, source: bytes) -> ModuleType:
    """Run a file once for each content that it has had."""
    module = ModuleType(_FILE_MODULE + path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))  # It may import its neighbours.
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        sys.path.pop()
    return module


def _named(spec: specs.Spec, cls: type) -> dict[str, Any]:
    """The spec's values, all by name."""
    if not spec.first:
        return dict(spec.params)
    first = next(iter(parameters(cls)), None)
    if first is None:
        raise InputError(f"{spec.name} takes no parameters. Write just {spec.name}.")
    if first in spec.params:
        raise InputError(f"{spec} gives {first} twice. Keep one of the two.")
    return {first: spec.first[0], **spec.params}


@cache
def _adapter(cls: type, key: str) -> pydantic.TypeAdapter[Any] | None:
    hint = typing.get_type_hints(cls.__init__, include_extras=True).get(key, Any)  # type: ignore[misc]
    return None if hint is Any else pydantic.TypeAdapter(hint, config=_TYPES)


def _typed(cls: type, key: str, value: Any) -> Any:
    """Convert a value to the type that the constructor's annotation names."""
    adapter = _adapter(cls, key)
    if adapter is None or specs.plain(value) is None is parameters(cls)[key].default:
        return specs.plain(value)
    try:
        return adapter.validate_python(str(value) if isinstance(value, specs.Bare) else value)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Input ")
        raise ValueError(f"{key} {problem}, not {specs.spell(value)}.") from error
