"""Flags that several commands share."""

import itertools
from typing import Annotated, Any

import typer
import typer.core

from l2d.core.errors import InputError
from l2d.core.settings import specs

# In these, null and true are words like any other.
_LISTS_OF_WORDS = ("missing", "literal", "no_decision")
# These flags are repeatable, and their settings take one file or a list.
_FILES = ("dataset", "reviews", "truths", "answers", "log", "model_probs")


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def repeatable(metavar: str, help: str, *names: str) -> Any:
    return option(metavar, f"{help} Repeatable.", *names)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


Several = list[str] | None
RunFolder = Annotated[str, argument("RUN", "A finished run's folder.")]
Select = Annotated[
    str | None, option("FIELD", "Pick this on validation. FIELD:loss picks by validation loss.")
]
RunFolders = Annotated[
    Several, argument("[RUN|DIR]...", "Runs, or folders of runs. Default: ./runs.")
]
Runs = Annotated[str | None, option("DIR", "Where run folders go. Default: ./runs.")]
Details = Annotated[bool, flag("--details", "Print the long summary.")]
Json = Annotated[bool, flag("--json", "Print one JSON object.")]
Rule = Annotated[str | None, option("SPEC", "How cases are decided. Default: the run's own rule.")]
Roster = Annotated[str | None, option("FILE", "A table of who is in, with limits and prices.")]
Costs = Annotated[
    str | None, option("FILE", "Error costs: a row per true class, a column per answer.")
]
Spend = Annotated[float | None, option("X", "The most that a case may cost in prices, on average.")]
Period = Annotated[
    str | None, option("NAME", "What a capacity holds for, such as week. Default: a day of --time.")
]
Timezone = Annotated[str | None, option("NAME", "For shifts and periods, such as Europe/Berlin.")]
Explore = Annotated[
    float | None, option("SHARE", "Send this share to random experts. Adds asked_prob.")
]
Audit = Annotated[
    float | None, option("SHARE", "Mark this share for an audit. Adds audit and audit_prob.")
]
Truths = Annotated[Several, repeatable("FILE", "The file of l2d audit, filled in.")]
Device = Annotated[str | None, option("D", "cpu, cuda, cuda:1 or mps. Default: the fastest.")]
Metric = Annotated[Several, repeatable("SPEC", "A metric to add, such as aurc.")]
Set = Annotated[Several, repeatable("KEY=VALUE", "Any setting, such as patience=5.", "--set")]
SetLater = Annotated[
    Several, option("KEY=VALUE", "Change skill, calibrate, decimal or dates.", "--set")
]


def assignments(pairs: list[str] | None) -> dict[str, Any]:
    """The settings of `--set`. A value is text unless it spells none, a truth or a [list]."""
    settings: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair} has no value. Write --set {pair}=VALUE.")
        if any(other.partition("=")[0] == key and other != pair for other in pairs or []):
            raise InputError(f"--set gives {key} twice. Keep one, or write a list as {key}=[A,B].")
        is_word = key.replace("-", "_") in _LISTS_OF_WORDS
        if text.startswith("[") or "." in key:
            value = specs.parse(f"value:{text}").first[0]
            if is_word and isinstance(value, list):
                settings[key] = list(map(str, value))
            else:
                settings[key] = value if "." in key else specs.plain(value)
        else:
            guess = specs.Bare(text).guess()
            settings[key] = guess if isinstance(guess, bool | None) and not is_word else text
    return settings


def one_or_all(values: list[str] | None) -> Any:
    """A repeatable flag's values as its setting takes them."""
    return values[0] if values and len(values) == 1 else values or None


def merged(assigned: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    """The settings of `--set` and of the flags that were given, which must not contradict."""
    flags = {name: value for name, value in flags.items() if value is not None}
    for key, value in assigned.items():
        if (name := key.replace("-", "_")) in flags and str(flags[name]) != str(value):
            raise InputError(f"{name} is given by its flag and by --set. Keep one of the two.")
    return assigned | flags


def keywords(parameters: dict[str, Any]) -> dict[str, Any]:
    """A command's `locals()` as the keywords of its function: the given flags, and `--set`."""
    flags = {name: one_or_all(v) if name in _FILES else v for name, v in parameters.items()}
    flags.pop("json", None)
    flags.pop("details", None)
    return merged(assignments(flags.pop("assignments", None)), flags)


class Command(typer.core.TyperCommand):
    """A command in which a flag that takes one value is refused when it is given two."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for param in self.params:
            if getattr(param, "multiple", True) or getattr(param, "is_flag", True):
                continue
            values = {value for name, value in itertools.pairwise(args) if name in param.opts}
            joined = (word.partition("=") for word in args)
            values |= {value for name, equals, value in joined if equals and name in param.opts}
            if len(values) > 1:
                given = " and ".join(sorted(values))
                raise InputError(
                    f"{param.opts[0]} takes one value, and is given {given}. Keep one."
                )
        return super().parse_args(ctx, args)


def in_sections(sections: dict[str, tuple[str, ...]]) -> type[Command]:
    """A command whose help lists its flags under these headings, and any others last."""

    class Sectioned(Command):
        def format_options(self, ctx: Any, formatter: Any) -> None:
            records = {p.name: p.get_help_record(ctx) for p in self.get_params(ctx)}
            placed = {name for names in sections.values() for name in names}
            others = [name for name in records if name not in placed]
            for title, names in [*sections.items(), ("Other options", others)]:
                with formatter.section(title):
                    formatter.write_dl([record for name in names if (record := records[name])])

    return Sectioned
