"""The format "runs": a CSV row for each record, which is read in place of the run folders."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from l2d.comparison.fields import IMPLIED, differing, with_parameters
from l2d.comparison.metrics import HEADLINE, METRICS, VALIDATION
from l2d.comparison.record import Record, custom_metrics
from l2d.core.errors import InputError
from l2d.core.files import read_text
from l2d.tables.spreadsheet import csv_text

_CUSTOM = "metrics."


def records_csv(records: Sequence[Record], metrics: Sequence[str]) -> str:
    """Users' metrics come last, as `metrics.NAME`, and then the list `lower_is_better`."""
    fields, custom = [record.fields for record in records], custom_metrics(records)
    implied = [name for name in IMPLIED if any(name in each for each in fields)]
    names = with_parameters(["dataset", "expert", "surrogate", *differing(fields)], fields)
    names = list(dict.fromkeys([*names, "rule", *implied]))
    built_in = [name for name in metrics if name in METRICS]
    columns = list(dict.fromkeys([*HEADLINE, *built_in, *VALIDATION]))
    lower = json.dumps([name for name in custom if custom[name]], ensure_ascii=False)
    rows = []
    for record in records:
        settings = [record.fields.get(name) for name in names]
        criterion = "cost" if record.priced else "accuracy"
        rounded = [None if v is None else round(v, 6) for v in map(record.metrics.get, columns)]
        own = [record.metrics.get(name) for name in custom]
        rows.append([*settings, record.seed, criterion, *rounded, *own, *[lower] * bool(custom)])
    header = [*names, "seed", "criterion", *columns, *(_CUSTOM + name for name in custom)]
    return csv_text(header + ["lower_is_better"] * bool(custom), rows)


def read_records(path: Path) -> Iterator[Record]:
    rows = csv.DictReader(io.StringIO(read_text(path)))
    for line, row in enumerate(rows, 2):
        try:
            record = _record(f"{path}, line {line}", row)
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(
                f"{path}, line {line}, is not a row of metrics as `l2d compare --format runs` "
                "writes them. Give that file unchanged, or a folder of runs."
            ) from error
        yield record


def _record(place: str, row: dict[str, str]) -> Record:
    seed, priced = int(row.pop("seed")), row.pop("criterion") == "cost"
    lower = json.loads(row.pop("lower_is_better", "") or "[]")
    names = [name.removeprefix(_CUSTOM) for name in row if name and name.startswith(_CUSTOM)]
    cells = {name: row.pop(name, "") for name in (*METRICS, *VALIDATION)}
    cells |= {name: row.pop(_CUSTOM + name) for name in names}
    metrics = {name: float(cell) if cell else None for name, cell in cells.items()}
    fields = {"dataset": row["dataset"], "rule": row["rule"]}
    fields |= {name: value for name, value in row.items() if name and value}
    if "team" not in fields and fields.get("expert", "recorded") != "recorded":
        counts = (re.search(r" ×(\d+)$", kind) for kind in fields["expert"].split("+"))
        fields["team"] = str(sum(int(count[1]) if count else 1 for count in counts))
    custom = {name: name in lower for name in names}
    return Record(place, seed, fields, metrics, priced, custom=custom)
