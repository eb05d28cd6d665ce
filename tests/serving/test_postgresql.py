"""A PostgreSQL that is set up in other ways than the default."""

import contextlib
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import queues
from queues import world

import l2d

pytest.importorskip("sqlalchemy", reason="needs the extra serve")

import sqlalchemy as sa

from l2d.serving import database

pytestmark = pytest.mark.slow


@pytest.fixture
def store(tmp_path):
    with queues.empty_store("postgresql", tmp_path) as url:
        yield url


@contextlib.contextmanager
def connected(store):
    engine = database.engine_of(database.url_of(store))
    with engine.begin() as connection:
        yield connection.exec_driver_sql
    engine.dispose()


def set_default(store, setting):
    with connected(store) as execute:
        execute(f"ALTER DATABASE {sa.make_url(store).database} SET {setting}")


def decide_on_replicas(run, store):
    """The number of cases that the store then holds, of 120."""

    def decide(seed):
        with l2d.Router(run, store=store) as router:
            for case in world(40, seed)[0]:
                router.decide(case)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(decide, range(3)))
    return len(l2d.log(store)["case"])


@pytest.mark.parametrize(
    ("option", "lock"), [("search_path%3Dpublic", "5s"), ("lock_timeout%3D2s", "2s")]
)
def test_options_in_the_url_leave_the_timeouts_that_they_do_not_name(store, option, lock):
    with connected(f"{store}?options=-c%20{option}") as execute:
        assert execute("SHOW lock_timeout").scalar() == lock
        assert execute("SHOW idle_in_transaction_session_timeout").scalar() == "1min"


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_a_stricter_default_isolation_fails_no_request(run, store, level):
    set_default(store, f"default_transaction_isolation = '{level}'")
    assert decide_on_replicas(run, store) == 120


def test_log_reads_a_database_that_is_read_only(run, store):
    with l2d.Router(run, store=store) as router:
        router.decide_all(world(3, 1)[0])
    set_default(store, "default_transaction_read_only = on")
    assert len(l2d.log(store)["case"]) == 3
    with pytest.raises(l2d.StoreDown, match="takes writes"):
        l2d.Router(run, store=store)


def test_an_encoding_holds_every_id_or_is_refused(run, tmp_path):
    with queues.empty_store("postgresql", tmp_path, "SQL_ASCII") as store:
        with l2d.Router(run, store=store) as router:
            router.decide(world(1, 1)[0][0] | {"case": "é😀"})
        assert l2d.log(store)["case"].tolist() == ["é😀"]
    with (
        queues.empty_store("postgresql", tmp_path, "LATIN1") as store,
        pytest.raises(l2d.InputError, match=r"LATIN1.*createdb --encoding UTF8"),
    ):
        l2d.Router(run, store=store)


@pytest.mark.skipif(not shutil.which("pgbouncer"), reason="needs PgBouncer")
@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_behind_pgbouncer(run, store, mode):
    url = sa.make_url(store)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("pool.ini").write_text(
        f"[databases]\n* = host={url.host} port={url.port} user={url.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = any\npool_mode = {mode}\nserver_round_robin = 1\nlog_connections = 0\n"
    )
    command = ["pgbouncer", *["--user", "nobody"] * (os.getuid() == 0), "pool.ini"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as pooler:
        try:
            assert any("process up" in line for line in pooler.stderr)
            pooled = url.set(port=port).render_as_string(hide_password=False)
            assert decide_on_replicas(run, pooled) == 120
            assert l2d.forget(pooled, id="1-1") == 1
        finally:
            pooler.kill()
