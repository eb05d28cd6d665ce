"""A full disk, a damaged store and a stopped server: one message, and nothing lost."""

import contextlib
import shutil
import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clients
import logs
import pytest
import queues
from disks import files_of_at_most

import l2d

pytest.importorskip("fastapi", reason="needs the extra serve")

import httpx

from l2d.serving.store import Store

CASES = queues.world(400, 1)[0]


def client_of(run):
    return clients.client_of(run, "s.db")


def execute(statement):
    with contextlib.closing(sqlite3.connect("s.db")) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def no_server(monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: pytest.fail("It started."))


@pytest.fixture
def filled(run):
    with l2d.Router(run, store="s.db") as router:
        router.decide_all(CASES)
    return Path("s.db")


def test_on_a_full_disk_nothing_is_returned_that_is_not_stored(run, said):
    client, returned, statuses = client_of(run), [], set()
    with files_of_at_most(100_000):
        for start in range(0, len(CASES), 20):
            reply = client.post("/v1/decisions", json={"cases": CASES[start : start + 20]})
            returned += reply.json().get("decisions", [])
            statuses.add(reply.status_code)
        assert client.get("/healthz").status_code == 503
    assert statuses == {200, 503}
    assert client.get("/healthz").status_code == 200
    assert "Free some space" in said.text
    assert l2d.log("s.db")["case"].tolist() == [each["id"] for each in returned]
    again = client.post("/v1/decisions", json={"cases": CASES}).json()["decisions"]
    assert all(each in again for each in returned)
    assert client.get("/v1/roster").json()["cases"] == len(l2d.log("s.db")["case"]) == len(CASES)


def test_on_a_full_disk_the_queue_keeps_what_it_returned_and_no_more(run):
    with l2d.Router(run, store="s.db") as router:
        known = {each["id"]: each for each in router.submit_all(CASES[:60])}
        refused = 0
        for size in (1000, 50_000, 90_000, 130_000, 200_000):
            with files_of_at_most(size):
                try:
                    while taken := router.next("ann"):
                        known[taken["id"]] = logs.without(taken, "case", "lease")
                        known[taken["id"]] = router.answer(taken["id"], "ann", "no")
                except l2d.StoreDown:
                    refused += 1
    with l2d.Router(run, store="s.db") as router:
        assert {name: router.decision(name) for name in known} == known
    assert refused and any(each["reviewed_by"] for each in known.values())


@pytest.mark.parametrize("size", [1000, 40_000, 200_000])
def test_forget_on_a_full_disk_loses_no_other_case_and_is_finished_later(filled, cli, size):
    with files_of_at_most(size):
        ended = cli("forget", filled, "--id", "1-7")
    assert (ended.code, "Free some space" in ended.err) == (2, True), ended.err
    assert cli("forget", filled, "--id", "1-7").code == 0
    assert set(l2d.log(filled)["case"]) == {each["case"] for each in CASES} - {"1-7"}
    assert b'"1-7"' not in filled.read_bytes()


def test_healthz_finds_a_full_disk_before_any_case_does(run):
    client = client_of(run)
    with files_of_at_most(Path("s.db-wal").stat().st_size):
        assert client.get("/healthz").status_code == 503


@pytest.mark.parametrize("size", [2_000, 20_000, 34_000, 45_000])
def test_a_store_that_was_begun_on_a_full_disk_is_finished_later(run, cli, size, no_server):
    with files_of_at_most(size):
        ended = cli("serve", run.path, "--port", 0, "--store", "s.db")
    assert (ended.code, "Free some space" in ended.err) == (2, True), ended.err
    with l2d.Router(run, store="s.db") as router:
        router.decide(CASES[0])
    assert len(l2d.log("s.db")["case"]) == 1


@pytest.mark.parametrize("out", ["a.csv", "a.xlsx", "a.parquet", "a.onnx", "a.html"])
def test_on_a_full_disk_an_older_output_stays(run, filled, cli, out):
    logs.write("log.csv", queues.review_log(10, 1))
    commands = {"a.onnx": ["export", run.path], "a.html": ["monitor", run.path, "log.csv"]}
    Path(out).write_text("yesterday")
    with l2d.Router(run, store=filled), files_of_at_most(1000):
        ended = cli(*commands.get(out, ["log", filled]), "--out", out)
    assert (ended.code, f"Cannot write {out}" in ended.err) == (2, True), ended.err
    assert Path(out).read_text() == "yesterday"
    assert not list(Path().glob(".*partial"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:50],
        lambda content: content[: len(content) // 2],
        lambda content: content[:-8192] + b"\xff" * 8192,
        lambda content: b"\xff" * len(content),
        lambda content: content.replace(b'"deferred": ', b'"deferred"? '),
        "UPDATE l2d_version SET version_num = 'one'",
        "UPDATE l2d_cases SET asks = '[{\"a\": 1}]'",
        "DROP TABLE l2d_runs",
        "DELETE FROM l2d_runs",
    ],
)
def test_a_damaged_store_gets_one_message_and_is_left_as_it_is(filled, cli, damage):
    if isinstance(damage, str):
        execute(damage)
    else:
        filled.write_bytes(damage(filled.read_bytes()))
    before, ended = filled.read_bytes(), cli("log", filled, "--out", "a.csv")
    assert (ended.code, "is damaged" in ended.err, "Restore" in ended.err) == (2, True, True)
    assert filled.read_bytes() == before
    assert not Path("a.csv").exists()


def test_a_damaged_record_gives_503_and_damaged_books_stop_the_start(run, filled, cli, no_server):
    client = client_of(run)
    execute("UPDATE l2d_cases SET decision = '{' WHERE number = 1")
    replies = [client.post("/v1/decisions", json={"cases": [case]}) for case in CASES[:2]]
    assert [reply.status_code for reply in replies] == [503, 200]
    execute("UPDATE l2d_books SET content = '{'")
    ended = cli("serve", run.path, "--port", 0, "--store", filled)
    assert (ended.code, "is damaged" in ended.err) == (2, True)


def test_log_changes_no_database_that_is_not_a_store(cli):
    execute("CREATE TABLE t (x)")
    before = Path("s.db").read_bytes()
    assert cli("log", "s.db", "--out", "a.csv").code == 2
    assert Path("s.db").read_bytes() == before


def test_stores_that_are_made_at_the_same_moment_all_open():
    def opened(number):
        with contextlib.closing(Store(f"{number // 2}.db")) as store:
            return store.transact(lambda page: page.state.usage.cases)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(opened, range(40))) == [0] * 40


def test_a_password_is_never_shown(tmp_path):
    for url in (
        "postgresql://me:sesame@/db?host={}",
        "postgresql://me@/db?password=sesame&host={}",
    ):
        with pytest.raises(l2d.InputError, match="that it is running") as raised:
            l2d.log(url.format(tmp_path))
        assert "sesame" not in str(raised.value)


def test_a_server_that_is_told_to_stop_leaves_its_store_in_one_file(run):
    with queues.served(run.path) as (process, address):
        httpx.post(f"{address}/v1/decisions", json={"cases": CASES}, timeout=60, trust_env=False)
        process.send_signal(signal.SIGTERM)
        process.wait(60)
    assert len(l2d.log(shutil.copy("decisions.db", "copy.db"))["case"]) == len(CASES)


@pytest.mark.slow
def test_half_a_request_does_not_keep_a_server_from_stopping(run):
    head = b"POST /v1/decisions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
    with queues.served(run.path) as (process, address), contextlib.ExitStack() as stack:
        for half in (head, head + b"\r\n{"):
            caller = socket.create_connection(("127.0.0.1", httpx.URL(address).port), 60)
            stack.enter_context(caller).sendall(half)
        httpx.get(f"{address}/healthz", timeout=60, trust_env=False)
        process.send_signal(signal.SIGTERM)
        process.wait(60)
        assert caller.recv(99).startswith(b"HTTP/1.1 503")
        assert "Traceback" not in process.stderr.read()
