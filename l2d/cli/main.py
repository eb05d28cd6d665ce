"""The `l2d` command. Its modules import the library only once a command runs."""

import atexit
import gc
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from l2d.cli import (
    bench,
    check,
    compare,
    console,
    evaluate,
    export,
    listing,
    monitor,
    predict,
    report,
    serve,
    sweep,
    train,
    truths,
)
from l2d.cli.options import Command, in_sections
from l2d.core.errors import InputError

app = typer.Typer(
    help="Learning to defer: a model answers what it is good at and hands the rest to an expert.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        console.say(version("l2d"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


app.command(cls=in_sections(train.SECTIONS))(train.train)
for _command in (
    evaluate.evaluate,
    predict.predict,
    truths.audit,
    truths.labels,
    serve.serve,
    serve.log,
    serve.forget,
    compare.compare,
    sweep.sweep,
    report.report,
    check.check,
    bench.bench,
    export.export,
    monitor.monitor,
):
    app.command(cls=Command)(_command)
app.command("list", cls=Command)(listing.list_command)


def main(args: list[str] | None = None) -> None:
    """Run a command. Bad input ends it with one message and the exit status 2."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    console.connect()
    atexit.register(gc.freeze)  # Python would walk all objects several times as it ends.
    gc.set_threshold(50_000)  # The libraries' many objects live as long as the command does.
    try:
        app(args, prog_name="l2d")
    except InputError as error:
        console.tell(f"Error: {error}", "red")
        sys.exit(2)
    except MemoryError as error:
        console.tell(f"Error: {str(error) or 'This machine ran out of memory.'}", "red")
        sys.exit(2)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        where = f" {error.filename}" if error.filename else " a file"
        console.tell(f"Error: cannot use{where}: {cause}. Check the path and its rights.", "red")
        sys.exit(2)
