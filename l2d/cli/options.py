"""Flags that several commands share."""

from typing import Annotated, Any

import typer


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


RunFolder = Annotated[str, typer.Argument(metavar="RUN", help="A finished run's folder.")]
RunFolders = Annotated[
    list[str] | None,
    typer.Argument(metavar="[RUN|DIR]...", help="Runs, or folders of runs. Default: ./runs."),
]
Runs = Annotated[str | None, option("DIR", "Where run folders go. Default: ./runs.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Rule = Annotated[str | None, option("SPEC", "How cases are decided. Default: the run's own rule.")]
Roster = Annotated[str | None, option("FILE", "A table of expert, capacity, price and limits.")]
Costs = Annotated[
    str | None, option("FILE", "Error costs: a row per true class, a column per answer.")
]
Device = Annotated[str | None, option("D", "cpu, cuda, cuda:1 or mps. Default: the fastest.")]
Set = Annotated[
    list[str] | None, option("KEY=VALUE", "Any setting, such as patience=5. Repeatable.", "--set")
]


def assignments(pairs: list[str] | None) -> dict[str, Any]:
    """The settings of `--set`. A value is text unless it spells none, a truth or a [list]."""
    from l2d.base.errors import InputError
    from l2d.settings import specs

    settings: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair} has no value. Write --set {pair}=VALUE.")
        if text.startswith("[") or "." in key:
            value = specs.parse(f"value:{text}").first[0]
            settings[key] = value if "." in key else specs.plain(value)
        else:
            guess = specs.Bare(text).guess()
            settings[key] = guess if isinstance(guess, bool | None) else text
    return settings
