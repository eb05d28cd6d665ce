"""`l2d sweep`."""

from collections import Counter, defaultdict
from typing import Annotated

import typer

import l2d
from l2d.cli import options
from l2d.cli.console import say, tell
from l2d.cli.options import argument, flag, option


def sweep(
    file: Annotated[str, argument("FILE", "A YAML file with a grid.")],
    workers: Annotated[
        int | None, option("N", "Cells at once. Default: one per GPU or core.")
    ] = None,
    runs: options.Runs = None,
    dry_run: Annotated[bool, flag("--dry-run", "List the cells and stop.")] = False,
    slurm: Annotated[bool, flag("--slurm", "Run as a Slurm job array.")] = False,
) -> None:
    """Train every cell of a grid, skipping those that are finished. Exits with 1 if any failed."""
    try:
        results = l2d.sweep(file, workers=workers, runs=runs, dry_run=dry_run, slurm=slurm)
    except KeyboardInterrupt:
        tell("Stopped. The same command continues from here.")
        raise
    for result in results if dry_run else []:
        say(result["cell"])
    states = Counter(result["state"] for result in results)
    say(f"Cells: {', '.join(f'{count:,} {state}' for state, count in states.items())}.")
    failed = defaultdict(list)
    for result in results:
        if result["error"]:
            failed[result["error"]].append(result["cell"])
    for error, cells in failed.items():
        tell(f"Failed: {error}", "red")
        for cell in cells:
            tell(f"  {cell}")
    if states["failed"]:
        raise typer.Exit(1)
