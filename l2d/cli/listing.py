"""`l2d list`."""

import inspect
from dataclasses import asdict
from typing import Annotated, Any

from l2d.cli import options
from l2d.cli.console import print_json, print_table, say, tell
from l2d.cli.options import argument
from l2d.core.errors import InputError
from l2d.core.parts import registry
from l2d.core.settings import presets, specs


def list_command(
    kind: Annotated[
        str | None, argument("[KIND]", f"{', '.join(registry.KINDS)} or preset.")
    ] = None,
    name: Annotated[str | None, argument("[NAME]", "One part, to see its parameters.")] = None,
    json: options.Json = False,
) -> None:
    """Show the installed parts and presets, or one of them in full."""
    preset = kind is not None and kind.removesuffix("s") == "preset"
    if kind is not None and name is not None:
        details = presets.load(name) if preset else part_details(registry.lookup(kind, name))
        return print_json(details) if json else _print_details(details, preset)
    listed: dict[str, list[dict[str, str]]] = {}
    for entry in [] if preset else registry.list_parts(kind):
        listed.setdefault(entry.kind, []).append(asdict(entry))
        try:
            registry.lookup(entry.kind, entry.name)
        except InputError as clash:
            if sum(each["name"] == entry.name for each in listed[entry.kind]) == 1:
                tell(f"Warning: {clash}", "yellow")
    if preset or kind is None:
        listed["preset"] = [{"name": n, "summary": s} for n, s in presets.summaries().items()]
    if json:
        return print_json(listed)
    rows = [[title, each["name"], each["summary"]] for title in listed for each in listed[title]]
    return print_table(["Kind", "Name", "Summary"], rows, text=3)


def part_details(entry: registry.Entry) -> dict[str, Any]:
    """An entry with its class's documentation and parameters. This imports the part."""
    from l2d.core.parts import factory

    cls = factory.part_class(entry.kind, entry.name)
    parameters = {}
    for name, parameter in factory.parameters(cls).items():
        required = parameter.default is parameter.empty
        default = None if required else specs.spell(parameter.default)
        parameters[name] = {"required": required, "default": default}
    return asdict(entry) | {"doc": inspect.cleandoc(cls.__doc__ or ""), "parameters": parameters}


def signature(details: dict[str, Any]) -> str:
    """A part's spec with its defaults."""
    values = [f"{key}={p['default'] or 'REQUIRED'}" for key, p in details["parameters"].items()]
    return ":".join(filter(None, [details["name"], ",".join(values)]))


def _print_details(details: dict[str, Any], preset: bool) -> None:
    if preset:
        say("\n".join(f"{key}: {value}" for key, value in details.items()) or "It sets nothing.")
        return
    say(signature(details), "bold")
    say(f"\n{details['doc']}\n\nFrom the plugin {details['plugin']} ({details['target']}).")
