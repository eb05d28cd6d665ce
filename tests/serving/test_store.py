"""The store, on SQLite and on PostgreSQL, and the log that it gives."""

import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import logs
import numpy as np
import pytest
import queues
from marks import slow
from queues import roster, world

import l2d

sa = pytest.importorskip("sqlalchemy", reason="needs the extra serve")


def test_a_new_run_takes_over_decisions_and_places(run, store):
    cases, _ = world(200, 1)
    with l2d.Router(run, roster=roster(ann=30), store=store) as router:
        first = router.decide_all(cases[:40])
    other = l2d.train(dataset=queues.review_log(400, 1), **queues.ROLES, learner="linear")
    with l2d.Router(other, roster=roster(ann=30), store=store) as router:
        again = router.decide_all(cases)
    assert again[:40] == first
    assert sum(each["deferred"] for each in again) == 30
    assert Counter(l2d.log(store)["run"]) == {run.path.name: 40, other.path.name: 160}


def test_an_old_and_a_new_run_serve_side_by_side(run, store):
    (cases, _), log = world(60, 1), queues.review_log(400, 1)
    other = l2d.train(dataset=log, **queues.ROLES, learner="linear")
    with l2d.Router(run, roster=roster(ann=8), store=store) as old:
        waiting = next(each for each in old.decide_all(cases[:10]) if each["deferred"])
        with l2d.Router(other, store=store) as new:
            decided = [(old, new)[i % 2].decide(case) for i, case in enumerate(cases)]
            assert new.answer(waiting["id"], "ann", "no")["prediction"] == "no"
    assert sum(each["deferred"] for each in decided) == 8


def test_replicas_that_start_together_share_ids_places_and_the_roster(run, store):
    cases, _ = world(120, 2)
    with ThreadPoolExecutor(3) as pool:
        terms = {"roster": roster(ann=15, bob=15), "expected": 120, "store": store}
        routers = list(pool.map(lambda _: l2d.Router(run, **terms), range(3)))
        passes = list(pool.map(lambda router: list(map(router.decide, cases)), routers))
    assert passes[0] == passes[1] == passes[2]
    assert 10 < max(Counter(d["expert"] for d in passes[0] if d["deferred"]).values()) <= 15
    routers[0].set_roster(roster(cy=100))
    assert {each["expert"] for each in routers[1].decide_all(world(30, 3)[0])} == {"cy", None}
    for router in routers:
        router.close()


def test_a_roster_that_was_set_outlasts_a_restart_until_another_is_given(run, store):
    def experts(seed, started_with):
        with l2d.Router(run, roster=started_with, store=store) as router:
            found = {each["expert"] for each in router.decide_all(world(30, seed)[0])}
            router.set_roster(roster(cy=999))
        return found - {None}

    assert experts(1, roster(ann=999)) == {"ann"}
    assert experts(2, roster(ann=999)) == {"cy"}
    assert experts(3, roster(bob=999)) == {"bob"}


def test_the_migration_makes_the_tables_that_the_code_uses(store):
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    from l2d.serving import database, tables
    from l2d.serving import store as module

    module.Store(store).close()
    with sa.create_engine(database.url_of(store), poolclass=sa.NullPool).connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": database.VERSIONS})
        assert compare_metadata(context, tables.TABLES) == []
        connection.exec_driver_sql("UPDATE l2d_version SET version_num = '99'")
        connection.commit()
    with pytest.raises(l2d.InputError, match="from a newer l2d"):
        l2d.log(store)


def test_users_text_stays_text(run, store):
    name, case_id = "=Zoë\"'); DROP TABLE l2d_cases;--", "'; DELETE FROM l2d_cases; -- %s :x"
    with l2d.Router(run, roster=[{"expert": name}], store=store) as router:
        router.decide({"case": case_id, "x": 0.8, "lang": "@a\0😀", "size": 1})
        router.answer(case_id, name, "yes")
    found = l2d.log(store, out="log.csv")
    assert [found[column][0] for column in ("case", "who", "lang")] == [case_id, name, "@a\0😀"]
    assert "'=Zoë" in Path("log.csv").read_text()


@pytest.mark.parametrize("rule", ["bayes", slow("consult:0.01,most=2")])
def test_the_log_trains_with_the_same_roles_and_no_new_feature(run, rule, said):
    (cases, truths), rng, asks = world(700, 4), np.random.default_rng(0), 0
    with l2d.Router(run, rule=rule, explore=0.3, audit=0.6, store="s.db") as router:
        for case, truth, now in zip(cases, truths, router.decide_all(cases), strict=True):
            if now["audit"]:
                router.label(now["id"], truth)
            while who := now["expert"]:
                now, asks = (
                    router.answer(now["id"], who, queues.reply(who, case, truth, rng)),
                    asks + 1,
                )
    found = l2d.log("s.db", out="week.csv")
    assert (found["said"] != "").sum() == np.isfinite(found["asked_prob"]).sum() == asks
    logs.write("old.csv", queues.review_log(300))
    later = l2d.train(dataset=["old.csv", "week.csv"], **queues.ROLES, learner="linear")
    assert f"with {asks + 300:,} answers" in said.text
    assert "features (2): size, x." in said.text and "features (1): lang." in said.text
    assert later.metrics["test"]["forecast"]["cases"] > 150


def test_the_log_of_a_run_with_a_column_for_each_expert_has_those(log_run):
    case = {"case": "a", "amount": 1900, "score": 0.4, "region": "süd"}
    with l2d.Router(log_run, store="s.db") as router:
        router.decide(case)
        router.answer("a", "bob", "OK")
        router.label("a", "café")
    found = {name: values.tolist() for name, values in l2d.log("s.db").items()}
    assert (found["ann"], found["bob"], found["truth"]) == ([""], ["ok"], ["Café"])


def test_a_store_that_cannot_serve_gets_one_message(run, cli):
    Path("notes.db").write_text("These are notes, and no database. " * 9)
    sqlite3.connect("other.db").execute("CREATE TABLE t (x)")
    for args, message in [
        (["log", "none.db", "--out", "a.csv"], "There is no store none.db"),
        (["log", "other.db", "--out", "a.csv"], "is no store"),
        (["log", "notes.db", "--out", "a.csv"], "not a database"),
        (["serve", run.path, "--port", 0, "--store", "mysql://x"], "A store is a SQLite file"),
        (["serve", run.path, "--port", 0, "--store", run.path / "s.db"], "lies in the run"),
        (["serve", run.path, "--port", 0, "--period", "dya"], "Did you mean 'day'"),
    ]:
        ended = cli(*args)
        assert (ended.code, message in ended.err) == (2, True), ended.err
    assert not Path("none.db").exists()
