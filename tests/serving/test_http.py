"""The routes, in this process and on real servers on loopback."""

import asyncio
import sqlite3

import clients
import pytest
from queues import roster, world

import l2d

pytest.importorskip("fastapi", reason="needs the extra serve")

import httpx
import killing
import schemathesis
from hypothesis import HealthCheck, given, settings
from prometheus_client.parser import text_string_to_metric_families

from l2d.serving import database
from l2d.serving.bodies import MOST_BYTES, MOST_ITEMS

CASES = world(30, 1)[0]


def app_of(run, store="s.db", token=None, rule=None):
    return clients.app_of(run, store, token, rule=rule, explore=0.1)


def test_a_case_goes_from_decision_to_answer_to_label(run):
    client = clients.client_at(app_of(run))
    decided = client.post("/v1/decisions", json={"cases": CASES}).json()["decisions"]
    assert decided == l2d.Router(run, explore=0.1).decide_all(CASES)
    sent = next(each for each in decided if each["deferred"])
    answer = {"id": sent["id"], "expert": sent["expert"], "answer": "NO"}
    (final,) = client.post("/v1/answers", json={"answers": [answer]}).json()["decisions"]
    assert (final["prediction"], final["expert"]) == ("no", None)
    assert client.post(
        "/v1/labels", json={"labels": [{"id": sent["id"], "label": True}]}
    ).is_success
    found = l2d.log("s.db")
    assert found["truth"][found["said"] == "no"].tolist() == ["yes"]


def test_the_roster_changes_and_the_metrics_keep_names_as_text(run):
    client, name = clients.client_at(app_of(run)), 'Zoë "x"} 9\\'
    assert client.put("/v1/roster", json={"roster": roster(**{name: 3})}).is_success
    client.post("/v1/decisions", json={"cases": CASES})
    state = client.get("/v1/roster").json()
    assert (state["cases"], state["used"][name], state["roster"][0]["capacity"]) == (30, 3, 3)
    assert client.put("/v1/roster", json=state).json() == state
    families = {
        each.name: each for each in text_string_to_metric_families(client.get("/metrics").text)
    }
    assert [(s.labels, s.value) for s in families["l2d_places"].samples if s.value] == [
        ({"expert": name}, 3)
    ]
    for bad in ("roster.csv", [{"expert": "ann", "capacity": -1}], [{"expert": ["ann"]}], []):
        assert client.put("/v1/roster", json={"roster": bad}).status_code == 422
    assert client.get("/v1/roster").json() == state


def test_a_bad_request_fails_alone_and_stores_nothing(run):
    bad = [CASES[0], CASES[1] | {"x": "?"}]

    async def together():
        transport = httpx.ASGITransport(app_of(run))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            bodies = [{"cases": cases} for cases in (CASES[2:4], bad, CASES[4:5])]
            return await asyncio.gather(*(client.post("/v1/decisions", json=b) for b in bodies))

    replies = asyncio.run(together())
    assert [each.status_code for each in replies] == [200, 422, 200]
    fault = replies[1].json()
    assert (fault["id"], fault["field"], "Send one" in fault["detail"]) == ("1-1", "x", True)
    assert sorted(l2d.log("s.db")["case"]) == ["1-2", "1-3", "1-4"]


def test_limits_and_malformed_bodies(run):
    client = clients.client_at(app_of(run))
    for content, status in [
        (b" " * (MOST_BYTES + 1), 413),
        (iter([b" " * MOST_BYTES, b" "]), 413),
        (b'{"cases": [' + b"{}," * MOST_ITEMS + b"{}]}", 413),
        *((each, 422) for each in (b"", b"\xff", b"[" * 9999, b"[]", b'{"cases": [3]}')),
        (b'{"cases": [{"case": "\\ud800"}]}', 422),
        (b'{"cases": []}', 200),
    ]:
        assert client.post("/v1/decisions", content=content).status_code == status


def test_the_token(run, cli, monkeypatch):
    client = clients.client_at(app_of(run, token="sécret"))
    for sent, status in [
        (b"", 401),
        (b"Bearer s", 401),
        (b"Bearer \xff", 401),
        ("Bearer sécret".encode(), 200),
    ]:
        assert client.get("/v1/roster", headers={"Authorization": sent}).status_code == status
    assert client.post("/v1/decisions", json={"cases": CASES}).status_code == 401
    assert client.get("/healthz").status_code == 200
    from_a_page = clients.client_at(app_of(run)).get("/v1/roster", headers={"Origin": "null"})
    assert from_a_page.status_code == 401
    monkeypatch.delenv("L2D_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", None)
    ended = cli("serve", run.path, "--host", "0.0.0.0")
    assert (ended.code, "Set the variable L2D_TOKEN" in ended.err) == (2, True)


def test_a_store_that_is_down_gives_503_and_recovers(run, store, monkeypatch):
    import sqlalchemy as sa

    monkeypatch.setattr(database, "_SECONDS", 1 if "postgres" in store else 0.05)
    client, url = clients.client_at(app_of(run, store)), database.url_of(store)
    if "postgres" in store:
        admin = sa.create_engine(
            url.set(database="postgres"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
        )
        execute, allow = (
            admin.connect().exec_driver_sql,
            f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS",
        )
        ours = f"pg_stat_activity WHERE datname = '{url.database}'"
        end_all = f"SELECT pg_terminate_backend(pid, 5000) FROM {ours}"
        down, up = [f"{allow} false", end_all], f"{allow} true"
    else:
        execute, down, up = sqlite3.connect(url.database).execute, ["BEGIN IMMEDIATE"], "ROLLBACK"
    for statement in down:
        execute(statement)
    assert client.post("/v1/decisions", json={"cases": CASES}).status_code == 503
    assert client.get("/healthz").status_code == 503
    assert "l2d_store_up 0" in client.get("/metrics").text
    execute(up)
    assert client.post("/v1/decisions", json={"cases": CASES[:4]}).status_code == 200
    assert client.get("/v1/roster").json()["cases"] == 4


@pytest.mark.slow
def test_the_schema_has_the_runs_columns_and_schemathesis_finds_no_500(run):
    app = app_of(run, token="t", rule="consult:0.01,most=2")
    case = app.openapi()["components"]["schemas"]["Case"]
    assert set(case["required"]) == {"id", "x", "lang", "size"}
    statuses = set()
    for operation in schemathesis.openapi.from_asgi("/openapi.json", app).get_all_operations():
        for mode in schemathesis.GenerationMode:
            if operation.ok().method.lower() == "get" and mode.is_negative:
                continue

            @settings(
                max_examples=12,
                derandomize=True,
                deadline=None,
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.ok().as_strategy(generation_mode=mode))
            def call(case):
                statuses.add(case.call(headers={"Authorization": "Bearer t"}).status_code)

            call()
    assert statuses == {200, 401, 422}


@pytest.mark.slow
def test_kills_under_load_lose_nothing_and_pass_no_capacity(run, store):
    report = killing.trial(run.path, store, kills=2, replicas=2 if "postgres" in store else 1)
    assert report["returned"] > 20
