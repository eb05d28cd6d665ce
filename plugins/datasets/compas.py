"""Predicting reoffending: many people, each with few answers."""

import csv
import io
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

import l2d

URL = "https://farid.berkeley.edu/downloads/publications/scienceadvances17/allData.zip"
# Copies differ in their bytes, so the files are checked by their shape.
DEFENDANTS, WORKERS, ANSWERS_EACH = 1000, 400, 50

_COUNTS = ("age", "juv_fel_count", "juv_misd_count", "priors_count")
_CODES = {
    "race": {1: "white", 2: "black", 3: "hispanic", 4: "asian", 5: "native_american", 6: "other"},
    "sex": {0: "male", 1: "female"},
    "charge_degree": {0: "misdemeanour", 1: "felony"},
    "two_year_recid": {0: "did_not_reoffend", 1: "reoffended"},
}
_COMMON_CHARGE = 10

_Columns = dict[str, np.ndarray]
_Parsed = TypeVar("_Parsed")


class Compas(l2d.Dataset):
    """Whether 1,000 defendants in Broward County reoffended in two years (Dressel & Farid, 2018).

    Judged by 400 Mechanical Turk workers, 50 defendants each. No licence stated.

    The workers are lay people and right 62.3% of the time, so expect deferring not to help. The
    label records a new arrest, and so reflects policing as well as offending.

    The model sees what the workers saw: age, sex, race, earlier offences, and the charge with its
    degree. It does not see the COMPAS score. The groups are race and sex.

    pooled: whether the workers are one expert, crowd, who gives one drawn answer to each case.
    """

    defaults = {"preset": "table"}

    def __init__(self, pooled: bool = False) -> None:
        self.pooled = pooled

    def load(self) -> l2d.Data:
        columns = _read("BROWARD_CLEAN_SUBSET.csv", _defendants)
        return l2d.Data(
            inputs=_features(columns),
            labels=columns["two_year_recid"],
            classes=tuple(_CODES["two_year_recid"].values()),
            description=(
                "COMPAS defendants (Dressel & Farid, 2018; no licence stated), judged by "
                "Mechanical Turk workers: they are right 62% of the time, so expect deferring "
                "not to help"
            ),
            experts=_read("MTURK_RACE.csv", lambda table: _workers(table, columns, self.pooled)),
            ids=columns["id"].astype(str),
            groups={
                name: np.array([_CODES[name][code] for code in columns[name]])
                for name in ("race", "sex")
            },
        )


def _features(columns: _Columns) -> np.ndarray:
    """The counts, two flags, and one column for each race and for each common charge."""
    charges, cases = np.unique(columns["charge_id"], return_counts=True)
    plain = [columns[name] for name in (*_COUNTS, "sex", "charge_degree")]
    race = columns["race"][:, None] == np.unique(columns["race"])
    charge = columns["charge_id"][:, None] == charges[cases >= _COMMON_CHARGE]
    return np.column_stack([*plain, race, charge]).astype(np.float32)


def _defendants(table: np.ndarray) -> _Columns:
    header = [name.removesuffix(" (misd/fel)") for name in table[0].tolist()]
    columns = {}
    for name in ("id", "charge_id", *_COUNTS, *_CODES):
        _require(name in header, f"it has no column {name}")
        columns[name] = np.array([int(cell) for cell in table[1:, header.index(name)].tolist()])
    _require(
        len(table) - 1 == len(set(columns["id"])) == DEFENDANTS,
        f"it does not list {DEFENDANTS:,} defendants, each once",
    )
    for name, codes in _CODES.items():
        _require(set(columns[name]) <= set(codes), f"the column {name} holds an unknown code")
    return columns


def _workers(table: np.ndarray, defendants: _Columns, pooled: bool) -> list[l2d.Expert]:
    """A cell says whether the worker was right (1) or wrong (−1). The second row is a dummy."""
    names, ids, cells = table[0, 1:].tolist(), table[2:, 0].tolist(), table[2:, 1:]
    position = {str(each): case for case, each in enumerate(defendants["id"])}
    _require(sorted(ids) == sorted(position), f"it does not list the {DEFENDANTS:,} defendants")
    _require(len(names) == len(set(names)) == WORKERS, f"it does not list {WORKERS} workers")
    right, answered = cells == "1", np.isin(cells, ["1", "-1"])
    _require(
        set(answered.sum(0)) == {ANSWERS_EACH},
        f"not every worker has {ANSWERS_EACH} cells that hold 1 or -1",
    )
    cases = np.array([position[each] for each in ids])
    labels = defendants["two_year_recid"][cases, None]
    answers = np.where(right, labels, 1 - labels)
    if pooled:
        votes = np.column_stack([(answered & (answers == label)).sum(1) for label in (0, 1)])
        return [l2d.CrowdExpert("crowd", votes[np.argsort(cases)])]
    return [
        l2d.RecordedExpert(name, cases[seen], given[seen])
        for name, seen, given in zip(names, answered.T, answers.T, strict=True)
    ]


def _read(name: str, parse: Callable[[np.ndarray], _Parsed]) -> _Parsed:
    """Parse the cells of a CSV file that lies in the data folder, or else in the archive."""
    path = l2d.data_folder() / "compas" / name
    if not path.is_file():
        path = l2d.download(URL, "compas/allData.zip")
    try:
        content = path.read_bytes() if path.name == name else _member(path, name)
        text = io.StringIO(content.decode("utf-8-sig"), newline="")
        rows = [row for row in csv.reader(text) if any(row)]
        _require(len({len(row) for row in rows}) == 1, "it is empty or has rows of unequal length")
        return parse(np.array(rows))
    except PermissionError as error:
        raise l2d.InputError(f"Cannot read {path}. Check its permissions.") from error
    except (ValueError, OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise l2d.InputError(
            f"{path} is damaged: {error}. Delete it to have it downloaded again, "
            f"or put {name} from {URL} in {path.parent}"
        ) from error


def _member(path: Path, name: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        members = {each.rpartition("/")[2]: each for each in archive.namelist()}
        _require(name in members, f"it lacks {name}")
        return archive.read(members[name])


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
