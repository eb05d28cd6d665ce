"""Reading part of a store, and erasing part of it."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import tracemalloc
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pytest
from queues import world

import l2d
from l2d.serving import ledger
from l2d.tables import spreadsheet
from l2d.tables.table import Table

pytest.importorskip("sqlalchemy", reason="needs the extra serve")

from l2d.serving import database

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def router(run, store, monkeypatch):
    """It has decided 40 cases on each of three days, and is still open."""
    with l2d.Router(run, store=store) as router:
        for day in (1, 2, 3):
            monkeypatch.setattr(ledger, "now", lambda day=day: datetime(2026, 1, day, tzinfo=UTC))
            cases = world(40, day)[0]
            router.decide_all([case | {"mail": f"<{case['case']}@example.org>"} for case in cases])
        yield router


@contextlib.contextmanager
def read_only(folder):
    """Root may write anything, so it becomes someone else."""
    is_root = os.getuid() == 0
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    if is_root:
        os.setresuid(65534, 65534, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        folder.chmod(0o755)


def test_log_since(router, store, cli):
    for since, count in [
        ("2026-01-02", 80),
        (date(2026, 1, 3), 40),
        ("2026-01-02T00:30+01:00", 80),
    ]:
        assert len(l2d.log(store, since=since)["case"]) == count
    assert (
        "40 rows, of 40 cases" in cli("log", store, "--since", "2026-01-03", "--out", "a.csv").out
    )
    for since, message in [("2026-02-01", "Give an earlier date"), ("2/1/26", "is no date")]:
        ended = cli("log", store, "--since", since, "--out", "a.csv")
        assert (ended.code, message in ended.err) == (2, True), ended.err


@pytest.mark.parametrize("suffix", spreadsheet.FORMATS)
def test_a_log_in_parts_is_the_log_in_one(run, monkeypatch, suffix):
    cases = world(30, 1)[0]
    cases[2]["early"], cases[25]["late"], cases[28]["size"] = True, 2.5, None
    with l2d.Router(run, store="s.db") as router:
        router.decide_all(cases)
    whole = l2d.log("s.db", out=f"whole{suffix}")
    monkeypatch.setattr("l2d.serving.log._CASES_AT_ONCE", 7)
    np.testing.assert_equal(l2d.log("s.db", out=f"parts{suffix}"), whole)
    tables = Table(f"whole{suffix}"), Table(f"parts{suffix}")
    first, second = ({n: each.words(n).values() for n in each.columns} for each in tables)
    np.testing.assert_equal(first, second)
    assert (list(first), len(first["late"])) == (list(whole), 30)


@pytest.mark.slow
def test_the_command_needs_no_more_memory_for_a_longer_log(run, store, cli):
    def peak(count, seed):
        with l2d.Router(run, store=store) as router:
            router.decide_all(world(count, seed)[0])
        tracemalloc.start()
        assert cli("log", store, "--out", "a.csv").code == 0
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert 1.3 * peak(6000, 1) > peak(24_000, 2)


@pytest.mark.parametrize("fixture", ["store-1", "store-2"])
def test_log_changes_no_store_and_reads_one_that_is_read_only(fixture):
    with tempfile.TemporaryDirectory() as folder:
        store = Path(shutil.copy(FIXTURES / fixture / "decisions.db", folder))
        before, expected = store.read_bytes(), l2d.log(store)
        assert store.read_bytes() == before
        with read_only(Path(folder)):
            np.testing.assert_equal(l2d.log(store), expected)
            with pytest.raises(l2d.InputError, match="can be written"):
                l2d.forget(store, before="2030-01-01")


def test_forget_by_id_and_by_age(router, store, cli, said):
    assert l2d.forget(store, id=["2-5", "no such case"]) == 1
    assert "no case of no such case" in said.text
    assert cli("forget", store, "--id", "3-7", "--id", "3-8").out == "Erased 2 cases.\n"
    assert cli("forget", store, "--before", "2026-01-02").out == "Erased 40 cases.\n"
    left = {f"{day}-{i}" for day in (2, 3) for i in range(40)} - {"2-5", "3-7", "3-8"}
    assert set(l2d.log(store)["case"]) == left
    with pytest.raises(l2d.InputError, match="no such case"):
        router.label("2-5", "yes")
    for flags in ([], ["--id", "2-1", "--before", "2026-01-09"], ["--before", "soon"]):
        assert cli("forget", store, *flags).code == 2
    assert len(l2d.log(store)["case"]) == len(left)


def bytes_of(store):
    """Those of the files that hold its cases."""
    url = database.url_of(store)
    if url.get_backend_name() == "sqlite":
        return b"".join(file.read_bytes() for file in Path().glob("store.db*"))
    engine = database.engine_of(url)
    with engine.connect() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        files = "pg_class WHERE starts_with(relname, 'l2d_cases') AND relkind IN ('r', 'i')"
        query = f"SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM {files}"
        content = b"".join(connection.exec_driver_sql(query).scalars())
    engine.dispose()
    return content


def test_no_file_keeps_what_was_forgotten(router, store):
    router.label("2-15", "yes")
    traces = [b"2-15", b"<2-15@", b"<1-", b"<2-16@"]
    assert all(each in bytes_of(store) for each in traces)
    l2d.forget(store, id="2-15")
    l2d.forget(store, before=date(2026, 1, 2))
    assert [each for each in traces if each in bytes_of(store)] == [b"<2-16@"]


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_forget_says_if_a_reader_keeps_the_bytes_and_finishes_later(router, store, monkeypatch):
    monkeypatch.setattr(database, "_SECONDS", 0.05)
    with contextlib.closing(sqlite3.connect("store.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM l2d_cases")
        with pytest.raises(l2d.InputError, match="Run this again"):
            l2d.forget(store, id="2-15")
    assert l2d.forget(store, id="2-15") == 0
    assert b"<2-15@" not in bytes_of(store)
