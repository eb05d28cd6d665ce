"""Writes the pages that follow from the code: `make reference`. A test fails when they drift."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import typer

import l2d
import l2d.testing
from l2d.benchmarks.suite import Suite
from l2d.cli.listing import part_details, signature
from l2d.cli.main import app
from l2d.core.parts import registry
from l2d.core.settings import presets, specs
from l2d.core.settings.config import Config

FIELD = re.compile(r"(\w+(?:, \w+)*): ")


def markdown(docstring: str) -> str:
    """A whole docstring, with its `name: text` lines as a list and its doctests as code."""
    blocks = []
    for paragraph in docstring.split("\n\n"):
        if paragraph.startswith(">>>"):
            blocks.append(f"```pycon\n{paragraph}\n```")
            continue
        lines, items = re.sub(r"\n +", " ", paragraph).splitlines(), []
        while lines and (field := FIELD.match(lines[0])):
            names = ", ".join(f"`{name}`" for name in field[1].split(", "))
            items.append(f"- {names}: {lines.pop(0)[field.end() :]}")
        blocks += ["\n".join(items), "\n".join(lines)]
    return "\n\n".join(filter(None, blocks))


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
                yield markdown(details["doc"])


def is_ours(value: Any) -> bool:
    return getattr(value, "__module__", "").startswith("l2d.")


def call(name: str, function: Any) -> str:
    """A signature with its defaults and no annotations, as a block of code."""
    plain = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self" and not each.name.startswith("_")
    ]
    lines = textwrap.wrap(f"{name}{inspect.Signature(plain)}", 80, subsequent_indent="    ")
    return "\n".join(["```python", *lines, "```"])


def members(cls: type) -> Iterator[str]:
    """A class's public methods and properties, with those that it inherits from l2d's own."""
    bases = filter(is_ours, cls.__mro__)
    for name in dict.fromkeys(name for base in bases for name in vars(base)):
        if name.startswith("_"):
            continue
        member = getattr(cls, name)
        if isinstance(member, property | cached_property):
            yield f"#### `{cls.__name__}.{name}`"
        elif inspect.isroutine(member) and is_ours(member):
            yield f"#### `{cls.__name__}.{name}`"
            yield call(name, member)
        else:
            continue
        yield markdown(inspect.getdoc(member) or "")


def described(name: str, value: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if inspect.isfunction(value) or is_ours(value.__init__):
        yield call(name, value)
    yield markdown(inspect.getdoc(value) or "")
    if inspect.isclass(value):
        yield from members(value)


def api() -> str:
    public = {f"l2d.{name}": getattr(l2d, name) for name in l2d.__all__}
    public |= {f"l2d.testing.{name}": getattr(l2d.testing, name) for name in l2d.testing.__all__}
    # It is an object of pluggy's, with pluggy's docstring.
    del public["l2d.hookimpl"]
    functions = {name: value for name, value in public.items() if not inspect.isclass(value)}
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}
    blocks = [
        "# Python API",
        "<!-- fmt:off -->",  # Or ruff would rewrite the examples.
        "Generated from the docstrings by `make reference`. The keywords in `**settings` are the "
        "[settings](reference.md#settings), and parts are named by [specs](reference.md#specs).",
        "In the examples, `np` is NumPy, `example` is the `Path` of [example/](example), `run` was "
        "trained on its `log.csv` as in the [guide](guide.md), and `case` is a dict with one "
        "payment's fields and the id `P1`.",
        "## Functions",
        *(block for name, value in functions.items() for block in described(name, value)),
        "### `l2d.hookimpl`",
        "The decorator that marks a plugin's hook. [`Registry`](#l2dregistry) shows its use.",
        "## Classes",
        *(block for name, value in classes.items() for block in described(name, value)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def reference() -> str:
    settings = (
        [f"`{name}`", f"`{specs.spell(field.default)}`", field.description or ""]
        for name, field in Config.model_fields.items()
    )
    blocks = [
        "# Reference",
        "Generated from the code by `make reference`. The [Python API](api.md) has its own page.",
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
    ]
    return "\n\n".join(blocks) + "\n"


def leaderboard() -> str:
    text = "# Leaderboard\n\nThe stored results of [`l2d bench`](bench.md), which has the method.\n"
    for suite in (name for name in ("quick", "humans", "cifar") if Suite.load(name).stored()):
        text += f"\n## The suite `{suite}`\n\n{l2d.bench(suite=suite).render()}"
    return text


if __name__ == "__main__":
    Path(__file__).with_name("leaderboard.md").write_text(leaderboard(), "utf-8")
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
    Path(__file__).with_name("api.md").write_text(api(), "utf-8")
