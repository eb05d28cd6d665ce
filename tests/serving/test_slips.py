"""A caller's or an operator's slip is refused at once, or does no harm."""

from collections import Counter
from datetime import UTC, datetime

import clients
import logs
import pytest
import queues
from marks import slow
from queues import roster, world

import l2d
from l2d.serving import ledger

pytest.importorskip("fastapi", reason="needs the extra serve")

CASE = {"id": "a", "x": 1.0, "lang": "en", "size": 1, "note": "first"}


def loads(decisions):
    return Counter(each["expert"] for each in decisions if each["deferred"])


def train(log, **settings):
    return l2d.train(dataset=log, **queues.ROLES, learner="linear", **settings)


@pytest.mark.parametrize("change", [{"x": 1.5}, {"x": None}, {"lang": "es"}, {"NOTE": "second"}])
def test_an_id_that_comes_again_with_other_values_is_refused(run, change):
    router = l2d.Router(run, store="s.db")
    other = {name: cell for name, cell in CASE.items() if name.upper() not in change} | change
    with pytest.raises(l2d.InputError, match=f"'a', {next(iter(change))}: this id came before"):
        router.decide_all([CASE, other])
    first = router.decide(CASE)
    with pytest.raises(l2d.InputError, match="an id of its own"):
        router.decide(other)
    assert router.decide({"case": "a", "X": "1", "lang": "EN", "size": 1.0, "try": 2}) == first


def test_a_retry_is_known_to_a_run_that_reads_other_columns(run):
    first = l2d.Router(run, store="s.db").decide(CASE | {"size": "2"})
    other = train(queues.review_log(200) | {"age": [i % 9 for i in range(200)]}, category="size")
    router = l2d.Router(other, store="s.db")
    assert router.decide(CASE | {"size": "2"}) == first
    assert router.decide(CASE | {"size": "2", "age": 3}) == first


def test_a_run_whose_ids_are_customers_needs_an_id_for_each_case(said):
    log = queues.review_log(600) | {"case": [f"c{i % 60}" for i in range(600)]}
    run, (cases, truths) = train(log), world(60, 1)
    cases = [case | {"id": case["case"], "case": f"c{i % 2}"} for i, case in enumerate(cases)]
    with l2d.Router(run, store="s.db", explore=1) as router:
        with pytest.raises(l2d.InputError, match="Send an id that only this case has"):
            router.decide({"case": "c0", "x": 1.0, "lang": "en", "size": 1})
        for each, truth in zip(router.decide_all(cases), truths, strict=True):
            router.answer(each["id"], each["expert"], truth)
            router.label(each["id"], truth)
    found = l2d.log("s.db", out="week.csv")
    assert found["id"].tolist() == [case["id"] for case in cases]
    assert found["case"].tolist() == ["c0", "c1"] * 30
    train([logs.write("old.csv", log), "week.csv"])
    assert "660 cases in 2 classes" in said.text and "Left out" not in said.text
    assert l2d.forget("s.db", id="c0") == 30
    assert set(l2d.log("s.db")["case"]) == {"c1"}


@pytest.mark.parametrize("sent", [0, 10])
@pytest.mark.parametrize(
    ("seat", "message"),
    [
        ({"only_lnag": "en"}, "no column 'lnag'. Did you mean 'lang'"),
        ({"price": "cheap"}, "no column 'cheap'"),
        ({"max_lang": 3}, "no number in lang"),
        ({"price": "size-100"}, "make size-100 0 or more"),
    ],
)
def test_a_roster_that_would_fail_the_cases_is_refused(run, seat, message, sent):
    client, cases = clients.client_of(run, "s.db", roster=roster(ann=5)), world(20, 1)[0]
    client.post("/v1/decisions", json={"cases": cases[:sent]})
    before = client.get("/v1/roster").json()
    reply = client.put("/v1/roster", json={"roster": [{"expert": "bob"} | seat]})
    assert (reply.status_code, message in reply.text) == (422, True), reply.text
    assert client.get("/v1/roster").json() == before
    assert client.post("/v1/decisions", json={"cases": cases}).is_success


def test_a_roster_may_name_a_column_that_only_live_cases_have(run):
    seats = [{"expert": "cy", "only_note": "first"}]
    assert l2d.Router(run, roster=seats).decide(CASE)["expert"] == "cy"
    router = l2d.Router(run)
    router.decide(CASE)
    router.set_roster(seats)
    assert router.decide(CASE | {"id": "b"})["expert"] == "cy"


def test_a_start_that_fails_closes_the_store_and_keeps_its_roster(run, tmp_path):
    l2d.Router(run, roster=roster(bob=3), store="s.db").close()
    with pytest.raises(l2d.InputError, match="Did you mean 'lang'") as _kept_alive:
        l2d.Router(run, roster=[{"expert": "ann", "only_langg": "en"}], store="s.db")
    assert [file.name for file in tmp_path.glob("s.db*")] == ["s.db"]
    assert loads(l2d.Router(run, store="s.db").decide_all(world(60, 1)[0])) == {"bob": 3}


def test_a_runs_own_roster_replaces_only_another_runs(run):
    def experts(run, seed, **terms):
        with l2d.Router(run, store="s.db", **terms) as router:
            return set(loads(router.decide_all(world(30, seed)[0])))

    anns, bobs = (train(queues.review_log(600), roster={name: 999}) for name in ("ann", "bob"))
    assert [experts(anns, 1), experts(run, 2), experts(bobs, 3)] == [{"ann"}, {"ann"}, {"bob"}]
    assert [experts(bobs, 4, roster={"cy": 999}), experts(anns, 5)] == [{"cy"}, {"cy"}]


@pytest.mark.parametrize("rule", ["bayes", "consult:0.01,most=2"])
def test_a_final_label_stands_and_later_answers_are_logged(run, rule):
    router = l2d.Router(run, rule=rule, store="s.db")
    kept, now = router.decide_all([CASE | {"id": "kept", "x": 5.0}, CASE])
    assert router.answer("kept", "bob", "no") == kept
    asked = set()
    while now["deferred"]:
        asked.add(now["expert"])
        now = router.answer("a", now["expert"], "no")
    for name in set(queues.TEAM) - asked:
        assert router.answer("a", name, "yes") == now
    assert (now["prediction"], len(l2d.log("s.db")["said"])) == ("no", 4)


def test_a_colleague_may_take_over_a_case_that_waits(run):
    router = l2d.Router(run)
    assert router.decide(CASE)["expert"] == "ann"
    assert router.answer("a", "cy", "no")["prediction"] == "no"


@pytest.mark.parametrize("wrong", [(2031, 5, 5), (2026, 1, 2), (1970, 1, 1)])
def test_a_wrong_clock_neither_freezes_nor_resets_the_period(run, store, monkeypatch, wrong):
    def load(day, count, seed):
        monkeypatch.setattr(ledger, "now", lambda: datetime(*day, tzinfo=UTC))
        return loads(router.decide_all(world(count, seed)[0]))["ann"]

    with l2d.Router(run, roster=roster(ann=5), store=store) as router:
        assert load((2026, 1, 1), 100, 1) == 5
        stray = load(wrong, 1, 2)
        assert load((2026, 1, 1), 100, 3) == 0
        assert 4 - stray <= load((2026, 1, 2), 200, 4) <= 5


@pytest.mark.parametrize("at_once", [slow(1), 20, 400])
def test_changed_units_are_told_once_and_shown_until_they_end(run, said, at_once):
    client, cases = clients.client_of(run), world(1200, 1)[0]

    def changed(cases):
        for start in range(0, len(cases), at_once):
            client.post("/v1/decisions", json={"cases": cases[start : start + at_once]})
        return client.get("/healthz").json()["changed"]

    assert changed(cases[:400]) == []
    assert changed([case | {"x": 100 * case["x"]} for case in cases[400:800]]) == ["x"]
    assert 'l2d_column_changed{column="x"} 1' in client.get("/metrics").text
    assert changed(cases[800:]) == []
    assert said.text.count("Check its units") == 1


def test_with_no_token_only_loopback_may_be_the_host(run):
    client, with_token = clients.client_of(run), clients.client_of(run, token="t")
    for path in ("/v1/roster", "/healthz", "/metrics", "/openapi.json"):
        for host in ("localhost:8000", "127.0.0.1", "[::1]:8000", "[::1]"):
            assert client.get(path, headers={"Host": host}).status_code == 200
        for host in ("pages.example:8000", "localhost.example", "127.0.0.1.example"):
            assert client.get(path, headers={"Host": host}).status_code == 401
            assert with_token.get(
                path, headers={"Host": host, "Authorization": "Bearer t"}
            ).is_success
