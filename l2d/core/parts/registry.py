"""The names of all parts, collected from plugins' entry points. Importing this loads no part."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points

import pluggy

from l2d.core.errors import InputError, unknown
from l2d.core.progress import log

KINDS = ("surrogate", "expert", "backbone", "rule", "dataset", "learner", "metric", "callback")

hookimpl = pluggy.HookimplMarker("l2d")


@dataclass(frozen=True)
class Entry:
    """One registered part. `target` is "module:Class" and `plugin` the package it came from."""

    kind: str
    name: str
    target: str
    summary: str
    plugin: str


class Registry:
    """The list that a plugin adds its parts to, in a hook marked with `l2d.hookimpl`.

    plugin, entries: the plugin's name and the list to add to, both given by the framework.

    >>> @l2d.hookimpl
    ... def l2d_register(registry: l2d.Registry) -> None:
    ...     registry.add("surrogate", "mine", "my_package.loss:Mine", summary="My own loss.")
    """

    def __init__(self, plugin: str, entries: list[Entry] | None = None) -> None:
        self._plugin = plugin
        self._entries = [] if entries is None else entries

    def add(self, kind: str, name: str, target: str, *, summary: str = "") -> None:
        """Register the class at `target`, "module:Class", without importing it."""
        if not isinstance(target, str) or target.count(":") != 1:
            raise InputError(f"The target of {name!r} must be text of the form 'module:Class'.")
        self._entries.append(Entry(valid_kind(kind), name, target, summary, self._plugin))


class _Hooks:
    @pluggy.HookspecMarker("l2d")
    def l2d_register(self, registry: Registry) -> None:
        """Add the plugin's parts to `registry`."""


def valid_kind(kind: str) -> str:
    """The kind of part that `kind` names, in the singular."""
    if kind.removesuffix("s") not in KINDS:
        raise unknown("kind of part", kind, KINDS)
    return kind.removesuffix("s")


@cache
def _installed() -> tuple[Entry, ...]:
    """Ask each plugin on its own, so that a broken one takes no other with it."""
    found: list[Entry] = []
    for point in entry_points(group="l2d"):
        plugin = point.dist.name if point.dist else point.name
        entries: list[Entry] = []
        manager = pluggy.PluginManager("l2d")
        manager.add_hookspecs(_Hooks)
        try:
            manager.register(point.load())
            if not manager.hook.l2d_register.get_hookimpls():
                raise InputError("it has no function l2d_register marked with @l2d.hookimpl")
            manager.hook.l2d_register(registry=Registry(plugin, entries))
        except Exception as error:
            log.warning(
                f"The plugin {plugin} did not load ({type(error).__name__}: {error}). "
                f"Its parts are missing; mend it or run: pip uninstall {plugin}"
            )
        else:
            found += entries
    return tuple(found)


def list_parts(kind: str | None = None) -> list[Entry]:
    """List the parts that installed plugins register, without importing them.

    kind: "surrogate", "rule" or another that `l2d list` shows. By default, all.
    Returns an entry for each, with its `kind`, `name`, `target`, `summary` and `plugin`.

    >>> "lova" in [entry.name for entry in l2d.list_parts("surrogate")]
    True
    """
    kinds = KINDS if kind is None else (valid_kind(kind),)
    return [entry for each in kinds for entry in _installed() if entry.kind == each]


def lookup(kind: str, name: str) -> Entry:
    """The one part of this name."""
    entries = list_parts(kind)
    matches = [entry for entry in entries if entry.name == name]
    if not matches:
        raise unknown(kind, name, [entry.name for entry in entries])
    if len(matches) > 1:
        plugins = " and ".join(entry.plugin for entry in matches)
        raise InputError(
            f"The {kind} {name!r} is registered by both {plugins}. "
            "Uninstall one of them, or rename its part."
        )
    return matches[0]
