"""`l2d export`."""

from typing import Annotated

import l2d
from l2d.cli import options
from l2d.cli.console import say
from l2d.cli.options import option


def export(
    run: options.RunFolder,
    out: Annotated[str, option("FILE.onnx", "The file to write.")],
    rule: options.Rule = None,
) -> None:
    """Write one ONNX file from encoded inputs to estimates, checked against the run."""
    l2d.export(run, out=out, rule=rule)
    say(f"Wrote {out}, which gives the run's own estimates under onnxruntime.")
