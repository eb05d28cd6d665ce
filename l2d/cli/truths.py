"""`l2d audit` and `l2d labels`."""

from typing import Annotated

import l2d
from l2d.cli import options
from l2d.cli.console import say
from l2d.cli.options import Several, option, repeatable

_Out = Annotated[str, option("FILE", "The file to write: .csv, .tsv, .xlsx or .parquet.")]
_Dataset = Annotated[Several, repeatable("PATH", "The run's log, if it has moved.")]
_Reviews = Annotated[Several, repeatable("FILE", "Its separate answers, if they have moved.")]
_DOUBTFUL = 0.8


def audit(
    run: options.RunFolder,
    count: Annotated[int, option("N", "How many cases to draw.")],
    out: _Out,
    dataset: _Dataset = None,
    reviews: _Reviews = None,
    truths: options.Truths = None,
) -> None:
    """Draw the cases whose truth would best settle the verdict."""
    drawn = l2d.audit(**options.keywords(locals()))
    say(f"Wrote {out}: {len(drawn['id']):,} cases. Find each one's truth without its answers.")
    say(f"Fill in the column label, and run: l2d train --config {run} --truths {out}")


def labels(
    run: options.RunFolder,
    out: _Out,
    dataset: _Dataset = None,
    reviews: _Reviews = None,
    truths: options.Truths = None,
) -> None:
    """Write each case's label and how sure it is, so that doubtful ones can be looked at."""
    found = l2d.labels(**options.keywords(locals()))
    given, doubtful = (found["source"] == "given").sum(), (found["confidence"] < _DOUBTFUL).sum()
    say(
        f"Wrote {out}: {given:,} given labels and {len(found['id']) - given:,} inferred ones, "
        f"{doubtful:,} of them with a confidence under {_DOUBTFUL}."
    )
