"""A run's log, read again from where the run found it, for `audit` and `labels`."""

from pathlib import Path
from typing import Any, NamedTuple

from l2d.core.errors import InputError
from l2d.core.files import StrPath, check_output, files_of
from l2d.inference.predictor import changed_config
from l2d.models.encoder import TableEncoder
from l2d.models.scorer import Scorer
from l2d.runs.folder import RunFolder, source_files
from l2d.tables import spreadsheet
from l2d.tables.log import Log
from l2d.training.source import Loaded
from l2d.training.table_source import loaded_from


class OwnLog(NamedTuple):
    log: Log
    loaded: Loaded
    scorer: Scorer


def own_log(run: RunFolder, out: StrPath | None, **given: Any) -> OwnLog:
    """`given` are the dataset, reviews and truths that stand in for the run's, or None."""
    config = changed_config(run, {})
    if out is not None:
        check_output(Path(out), [*given.values(), *run.files], spreadsheet.FORMATS)
    scorer = Scorer.load(run, config)
    if not (config.answer and isinstance(scorer.reader, TableEncoder)):
        raise InputError("This run has no log of answers. Give one that was trained with --answer.")
    files = source_files(run.path, run.header) | {n: v for n, v in given.items() if v is not None}
    for name in (name for name, source in given.items() if source is None and name in files):
        if lost := [path for path in files_of(files[name]) if not Path(path).exists()]:
            raise InputError(f"The run read {lost[0]}, which is not there. Give it with --{name}.")
    log = Log(config.model_copy(update=files))
    return OwnLog(log, loaded_from(log, scorer.reader.schema), scorer)
