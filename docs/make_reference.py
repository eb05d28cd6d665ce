"""Writes reference.md from the code: `make reference`. A test fails when the two drift apart."""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

import l2d
from l2d.cli.listing import part_details, signature
from l2d.cli.main import app
from l2d.core.parts import registry
from l2d.core.settings import presets, specs
from l2d.core.settings.config import Config


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', chr(92) + '|') for c in r)} |" for r in lines)


def commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        yield f"### l2d {name}"
        yield command.help
        rows = []
        for param in command.params:
            words = [param.opts[0]] * param.opts[0].startswith("-") + [param.metavar]
            rows.append([f"`{' '.join(filter(None, words))}`", param.help or ""])
        yield table(["Argument", "Meaning"], rows)


def parts() -> Iterator[str]:
    for kind in registry.KINDS:
        yield f"## {kind.title().replace('Dataset', 'Data set')}s"
        for entry in l2d.list_parts(kind):
            if entry.plugin == "l2d":
                details = part_details(entry)
                yield f"### `{signature(details)}`"
                yield re.sub(r"(?m)^(\w+): ", r"- `\1`: ", details["doc"])


def python() -> Iterator[list[str]]:
    for name in l2d.__all__:
        value = getattr(l2d, name)
        if inspect.isfunction(value):
            names = list(inspect.signature(value).parameters)
            name += f"({', '.join(names)})"
        summary = " ".join((inspect.getdoc(value) or "").partition("\n\n")[0].split())
        yield [f"`{name}`", "Marks a plugin's hook." if name == "hookimpl" else summary]


def reference() -> str:
    settings = (
        [f"`{name}`", f"`{specs.spell(field.default)}`", field.description or ""]
        for name, field in Config.model_fields.items()
    )
    blocks = [
        "# Reference",
        "Generated from the code by `make reference`.",
        "## Commands",
        "Results go to standard output; progress and warnings go to standard error. "
        "Bad input exits with 2.",
        *commands(),
        "## Settings",
        "Each is a key of a config or sweep file, a keyword of `l2d.train`, and reachable by "
        "`--set KEY=VALUE`. `surrogate.phi=square` sets one parameter of a part, and `alpha` is "
        "short for `surrogate.alpha`. Flags beat the config file, which beats the preset, which "
        "beats the defaults of a backbone that you name, and then the data set's.",
        table(["Setting", "Default", "Meaning"], settings),
        "## Presets",
        table(["Preset", "For"], ([f"`{n}`", text] for n, text in presets.summaries().items())),
        "## Specs",
        "A spec names a part: `NAME`, `NAME:VALUE` for its first parameter, or "
        "`NAME:VALUE,key=value`. A value may be quoted or a `[list]`. Files and Python also take "
        "`{lova: {alpha: 1}}`, and `my_loss.py:Mine` names a class in a file.",
        *parts(),
        "## Python",
        "`help(l2d.NAME)` has the details. `l2d.testing.check_part` is public too.",
        table(["Name in `l2d`", "Meaning"], python()),
    ]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
