"""The queue that reviewers take their next case from, in memory and in each store."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import queues
from clients import client_at, service_of
from marks import slow
from queues import roster, world

import l2d

NINE = datetime(2025, 7, 1, 9, tzinfo=UTC)
PACES = [{"expert": "ann", "pace": 5}, {"expert": "bob", "pace": 5}]


def at(minutes):
    return NINE + timedelta(minutes=minutes)


def case(name, x=0.8, lang="en", due=60):
    """The model is least sure at 0.8."""
    return {"case": name, "x": x, "lang": lang, "size": 1, "due": at(due)}


@pytest.fixture(params=["memory", "sqlite", slow("postgresql")])
def desk(request, run, tmp_path):
    def opened(**terms):
        return l2d.Router(run, store=store, **{"due": "due", "roster": PACES} | terms)

    if request.param == "memory":
        store = None
        yield opened
        return
    with queues.empty_store(request.param, tmp_path) as store:
        yield opened


def drained(router, expert, now):
    return [each["id"] for each in iter(lambda: router.next(expert, now), None)]


def test_a_case_waits_is_taken_and_is_final_with_its_answer(desk):
    with desk() as router:
        sure, unsure = router.submit(case("sure", x=6), NINE), router.submit(case("a"), NINE)
        assert (sure["status"], sure["prediction"], sure["unreviewed"]) == ("final", "yes", False)
        assert (unsure["status"], unsure["expert"]) == ("waiting", None)
        taken = router.next("ann", at(1))
        assert (taken["id"], taken["expert"], taken["case"]["x"]) == ("a", "ann", 0.8)
        assert router.decision("a", at(2))["status"] == "assigned"
        assert router.next("bob", at(2)) is None
        other = {"no": "yes", "yes": "no"}[unsure["prediction"]]
        router.answer("a", "ann", other, now=at(4))
        final = router.decision("a", at(500))
        assert (final["status"], final["prediction"], final["reviewed_by"]) == (
            "final",
            other,
            ["ann"],
        )
        assert router.submit(case("a"), at(501)) == final


def test_cases_come_in_the_order_of_their_gain_to_each_expert(run, desk):
    cases = [each | {"due": None} for each in world(80, 1)[0]]
    for expert in ("ann", "bob"):
        queue = l2d.predict(run, queues.columns(cases), roster=roster(**{expert: 99}), explain=True)
        best = np.argsort(-queue["gain"])[: queue["deferred"].sum()]
        with desk(roster=[{"expert": expert}]) as router:
            named = [each | {"case": expert + each["case"]} for each in cases]
            router.submit_all(named, NINE)
            assert drained(router, expert, NINE) == [named[i]["case"] for i in best]


def test_a_case_that_falls_due_keeps_the_models_label_and_is_marked(desk):
    with desk() as router:
        first = router.submit(case("a"), NINE)
        router.submit(case("held", due=10), NINE)
        router.submit(case("b", x=1.4, due=10), NINE)
        assert router.next("ann", at(56)) is None  # It takes five minutes.
        assert router.decision("a", at(59))["status"] == "waiting"
        final = router.decision("a", at(61))
        assert (final["status"], final["unreviewed"], final["deferred"]) == ("final", True, False)
        assert final["prediction"] == first["prediction"]
        assert router.submit(case("late", due=-1), NINE)["unreviewed"]


def test_a_late_or_unasked_answer_changes_no_label(desk):
    with desk() as router:
        label = router.submit(case("a", due=10), NINE)["prediction"]
        other = {"no": "yes", "yes": "no"}[label]
        router.next("ann", NINE)
        assert router.answer("a", "bob", other, now=at(1))["status"] == "assigned"
        late = router.answer("a", "ann", other, now=at(11))
        assert (late["prediction"], late["unreviewed"], late["reviewed_by"]) == (label, True, [])


def test_a_case_goes_back_when_it_is_skipped_or_held_past_its_lease(desk):
    with desk() as router:
        router.submit(case("a", due=600), NINE)
        assert router.next("ann", NINE)["lease"] == "2025-07-01T09:20:00.000+00:00"
        assert router.next("bob", at(19)) is None and router.next("bob", at(21))["id"] == "a"
        assert router.skip("a", "ann", at(22))["expert"] == "bob"
        assert router.skip("a", "bob", at(22))["status"] == "waiting"
        assert router.next("bob", at(23)) is None and router.next("ann", at(23))["id"] == "a"
        assert router.answer("a", "ann", "no", now=at(25))["status"] == "final"


def test_an_answer_of_no_decision_passes_the_case_on(desk):
    with desk() as router:
        router.submit(case("a"), NINE)
        router.next("ann", NINE)
        assert router.answer("a", "ann", "unsure", now=at(1))["status"] == "waiting"
        assert router.next("ann", at(2)) is None and router.next("bob", at(2))["id"] == "a"
        assert router.answer("a", "bob", "unsure", now=at(3))["status"] == "final"


def test_a_correction_is_settled_again_until_the_case_is_due(desk):
    with desk() as router:
        router.submit_all([case("sure", x=6), case("a"), case("b", x=1.2, due=30)], NINE)
        router.next("ann", NINE)
        router.answer("a", "ann", "no", now=at(1))
        first = router.settled(now=at(2))
        with pytest.raises(l2d.InputError, match="Send a correction"):
            router.answer("a", "ann", "yes", now=at(2))
        assert router.correct("a", "ann", "yes", at(3))["prediction"] == "yes"
        assert router.correct("a", "ann", "no", at(90))["prediction"] == "yes"
        second = router.settled(first["cursor"], at(90))
        assert [each["id"] for each in first["decisions"]] == ["sure", "a"]
        assert [each["id"] for each in second["decisions"]] == ["a", "b"]
        assert router.settled(second["cursor"], at(91)) == second | {"decisions": []}


def test_a_decided_case_is_read_back_and_corrected_too(desk):
    with desk(roster=roster(ann=1)) as router:
        first, second = (router.decide(case(name)) for name in "ab")
        assert (first["expert"], second["expert"], second["unreviewed"]) == ("ann", None, True)
        assert router.decision("a")["status"] == "assigned"
        router.answer("a", "ann", "no")
        assert router.correct("a", "ann", "yes")["prediction"] == "yes"
        assert [(d["id"], d["status"]) for d in router.settled()["decisions"]] == [
            ("b", "final"),
            ("a", "final"),
        ]


@pytest.mark.parametrize(
    ("terms", "count"),
    [
        ({"roster": roster(ann=3)}, 3),
        ({"roster": [{"expert": "ann", "minutes": 22, "pace": 5}]}, 4),
        ({"roster": [{"expert": "ann", "shift": "10:00-12:00"}]}, 0),
        ({"roster": [{"expert": "ann", "shift": "10:00-12:00"}], "timezone": "Europe/Berlin"}, 20),
        ({"roster": [{"expert": "ann", "shift": "08:00-09:04", "pace": 5}]}, 0),
        ({"roster": [{"expert": "ann", "only_lang": "es"}, {"expert": "bob"}]}, 0),
        ({"roster": [{"expert": "ann", "price": 0.01}], "spend": 0.003}, 6),
        ({"rule": "budget:0.25"}, 5),
    ],
    ids=str,
)
def test_no_limit_is_passed(run, terms, count):
    router = l2d.Router(run, **terms)
    router.submit_all([case(i) for i in range(20)], NINE)
    assert len(drained(router, "ann", NINE)) == count


def test_waiting_cases_follow_a_new_roster(desk, monkeypatch):
    monkeypatch.setattr("l2d.serving.service.AT_ONCE", 3)
    with desk(roster=roster(ann=99)) as router:
        router.submit_all([case(i, due=60 + i % 2) for i in range(10)], NINE)
        assert router.next("cy", NINE) is None
        router.set_roster(roster(cy=99))
        assert router.next("ann", NINE) is None and len(drained(router, "cy", NINE)) == 10


def test_consult_queues_a_case_again_while_a_second_opinion_pays(desk):
    with desk(rule="consult:0.001,most=3", roster=None) as router:
        router.submit(case("a", x=1.6), NINE)
        router.next("cy", NINE)
        doubted = router.answer("a", "cy", "no", now=at(1))
        assert doubted["status"] == "waiting" and router.next("cy", at(1)) is None
        router.next("ann", at(2))
        final = router.answer("a", "ann", "yes", now=at(3))
        assert (final["prediction"], final["reviewed_by"]) == ("yes", ["cy", "ann"])
        assert not router.decision("a", at(99))["unreviewed"]


def test_replicas_never_give_one_case_to_two_people(run, store):
    routers = [l2d.Router(run, store=store) for _ in range(2)]
    waiting = routers[0].submit_all([case(i, x=0.8 + i / 1000) for i in range(120)], NINE)
    with ThreadPoolExecutor(4) as pool:
        taken = pool.map(lambda i: drained(routers[i % 2], queues.TEAM[i % 3], NINE), range(4))
        assert sorted(name for each in taken for name in each) == sorted(d["id"] for d in waiting)
    for router in routers:
        router.close()


@pytest.mark.slow
def test_the_log_has_each_step_and_trains_the_next_run(run, store, tmp_path):
    (cases, truths), rng = world(600, 1), np.random.default_rng(0)
    with l2d.Router(run, store=store, explore=0.3, audit=0.5, roster=PACES, due="due") as router:
        for i, each in enumerate(cases):
            router.submit(each | {"due": at(3 * i + 30)}, at(3 * i))
            router.label(each["case"], truths[i])
            expert = queues.TEAM[i % 2]
            if i % 3 and (taken := router.next(expert, at(3 * i))):
                truth = truths[int(taken["id"].partition("-")[2])]
                router.answer(
                    taken["id"],
                    expert,
                    queues.reply(expert, taken["case"], truth, rng),
                    now=at(3 * i + 2),
                )
    log = pd.DataFrame(l2d.log(store, out=tmp_path / "log.csv"))
    reviewed, explored = log[log.said != ""], log[log.explored]
    assert (
        "due" not in log and (log.final_label != "").all() and (log.settled_at <= log.due_at).all()
    )
    assert (reviewed.final_label == reviewed.said).all() and (reviewed.review_minutes == 2).all()
    assert (reviewed.decided_at <= reviewed.assigned_at).all()
    assert log.unreviewed.any() and not reviewed.unreviewed.any()
    assert len(explored) == pytest.approx(180, abs=35) and (explored.said != "").mean() > 0.9
    assert set(log.asked_prob.dropna()) == {0.15} and log.asked_prob[~log.explored].isna().all()
    again = l2d.train(dataset=tmp_path / "log.csv", **queues.ROLES, learner="linear", runs=tmp_path)
    assert list(l2d.predict(again, queues.columns(cases))["case"]) == list(log.case)


def test_the_monitor_counts_the_cases_that_went_to_nobody(run):
    with l2d.Router(run, store="day.db", due="due") as router:
        router.submit_all([case(f"new {i}") for i in range(5)], NINE)
        router.answer(router.next("ann", NINE)["id"], "ann", "no", now=at(1))
        router.settled(now=at(99))
    l2d.log("day.db", out="day.csv")
    assert "4 cases were wanted for a review" in str(l2d.monitor(run, "day.csv")["notes"])


def test_a_forgotten_case_leaves_the_queue(run, store):
    with l2d.Router(run, store=store) as router:
        router.submit_all([case("a"), case("b", x=1.1)], NINE)
        l2d.forget(store, id="a")
        assert drained(router, "ann", NINE) == ["b"]


@pytest.mark.parametrize(
    ("due", "read"),
    [
        ("2025-07-01 12:00", "2025-07-01T10:00"),
        ("2025-07-01T12:00:00Z", "2025-07-01T12:00"),
        ("2025-07-01", "2025-07-01T22:00"),
        (at(90).timestamp(), "2025-07-01T10:30"),
        (None, "2025-07-02T09:00"),
    ],
)
def test_a_due_time_is_read_in_the_zone(run, due, read):
    router = l2d.Router(run, due="due", timezone="Europe/Berlin")
    assert router.submit(case("a") | {"due": due}, NINE)["due"].startswith(read)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.submit(case("b") | {"due": "soon"}), "'soon' is no time"),
        (lambda r: r.submit(case("b") | {"due": 60}), "60 is no time"),
        (lambda r: r.submit(world(1, 0)[0][0]), "due: it is missing"),
        (lambda r: r.next("anne", NINE), "send one of ann, bob"),
        (lambda r: r.next("ann", NINE.replace(tzinfo=None)), "with its zone"),
        (lambda r: r.correct("a", "ann", "no", NINE), "has not answered"),
        (lambda r: r.decision("b"), "no such case"),
    ],
)
def test_bad_input_gets_its_cause_and_changes_nothing(run, call, message):
    router = l2d.Router(run, due="due")
    router.submit(case("a"), NINE)
    with pytest.raises(l2d.InputError, match=message):
        call(router)
    assert drained(router, "ann", NINE) == ["a"]


def test_the_queue_over_http(run):
    pytest.importorskip("fastapi", reason="needs the extra serve")
    from l2d.serving.app import make_app

    service = service_of(run)
    client, live = (
        client_at(make_app(service, None, replays=True)),
        client_at(make_app(service, None)),
    )

    def post(path, minutes, **body):
        reply = client.post(f"/v1/{path}?now={at(minutes).isoformat()}", json=body)
        return reply.raise_for_status().json()["decisions"]

    def gauges(of):
        lines = (line.split() for line in of.get("/metrics").text.splitlines())
        return [float(line[1]) for line in lines if line[0].startswith("l2d_cases_")]

    post(
        "cases",
        0,
        cases=[case(name, x) | {"due": None} for name, x in zip("abc", (0.8, 1, 1.2), strict=True)],
    )
    assert [post("next", 1, expert="ann")[0]["id"] for _ in "ab"] == ["a", "b"]
    post("skips", 2, skips=[{"id": "b", "expert": "ann"}])
    assert gauges(client) == [2, 1, 0, 0]
    post("answers", 3, answers=[{"id": "a", "expert": "ann", "answer": "no"}])
    post("corrections", 4, answers=[{"id": "a", "expert": "ann", "answer": "yes"}])
    assert post("next", 5, expert="ann")[0]["id"] == "c" and post("next", 5, expert="ann") == []
    assert (
        live.post(f"/v1/next?now={NINE:%Y-%m-%dT%H:%MZ}", json={"expert": "ann"}).status_code == 422
    )
    assert gauges(live) == [0, 0, 1, 2]
    assert live.get("/v1/decisions?id=a&id=b").json()["decisions"][0]["prediction"] == "yes"
    assert live.get("/v1/decisions?since=0").json()["cursor"] == 4
    assert live.get("/v1/decisions").status_code == 422


@pytest.mark.parametrize(
    "terms",
    [{"rule": "budget:0.25"}, {"roster": [{"expert": "ann", "price": 0.01}], "spend": 0.0025}],
    ids=["budget", "spend"],
)
def test_an_allowance_lasts_into_later_periods_and_is_spent_once(desk, terms):
    with desk(period="hour", **terms) as router:
        router.submit_all([case(i, due=900) for i in range(40)], NINE)
        taken = [router.next("ann", NINE)["id"] for _ in range(4)]
        for each in taken:
            router.answer(each, "ann", "no", now=at(1))
        router.settled(now=at(100))
        later = drained(router, "ann", at(200))
        assert len(later) == 6
        for each in later:
            router.answer(each, "ann", "no", now=at(201))
        assert router.next("ann", at(300)) is None


def test_a_lease_that_runs_out_gives_capacity_back_and_a_late_answer_takes_it_again(desk):
    with desk(roster=roster(ann=1), lease=5) as router:
        router.submit_all([case("a"), case("b", x=1.2)], NINE)
        assert drained(router, "ann", NINE) == drained(router, "ann", at(6)) == ["a"]
        late = router.answer("a", "ann", "no", now=at(12))
        assert (late["status"], late["reviewed_by"]) == ("final", ["ann"])
        assert router.next("ann", at(13)) is None


def test_no_decision_may_be_corrected_while_the_case_waits(desk):
    with desk() as router:
        router.submit(case("a"), NINE)
        router.next("ann", NINE)
        router.answer("a", "ann", "unsure", now=at(1))
        final = router.correct("a", "ann", "no", at(2))
        assert (final["status"], final["prediction"]) == ("final", "no")


def test_a_case_waits_for_someone_who_has_no_capacity_yet(desk):
    with desk(roster=roster(ann=0)) as router:
        assert router.submit(case("a"), NINE)["status"] == "waiting"
        assert router.next("ann", NINE) is None
        router.set_roster(roster(ann=1))
        assert drained(router, "ann", at(1)) == ["a"]


def test_a_case_that_fits_is_found_behind_better_ones_that_do_not(desk, monkeypatch):
    monkeypatch.setattr("l2d.serving.queueing._WEIGHED", 1)
    with desk(roster=[{"expert": "ann", "price": "size"}], spend=0.01) as router:
        dear, cheap = case("dear") | {"size": 0.1}, case("cheap", x=1.5) | {"size": 0.001}
        router.submit_all([dear, cheap], NINE)
        assert drained(router, "ann", NINE) == ["cheap"]


def test_with_no_model_a_dearer_expert_gets_only_what_the_rule_or_a_skip_gives_them(tmp_path):
    rng = np.random.default_rng(0)
    log = {"x": rng.normal(size=400), "right_small": rng.random(400) < 0.8}
    log |= {"right_large": rng.random(400) < 0.85}
    run = l2d.train(dataset=log, outcome="right_*", runs=tmp_path)
    prices = [{"expert": "small", "price": 0.01}, {"expert": "large", "price": 0.5}]
    router = l2d.Router(run, roster=prices)
    router.submit_all([{"id": i, "x": i / 5} for i in range(5)], NINE)
    assert router.next("large", NINE) is None
    first, *others = drained(router, "small", NINE)
    router.skip(first, "small", NINE)
    assert (drained(router, "large", NINE), len(others)) == ([first], 4)
    with pytest.raises(l2d.InputError, match="Send the cases for decisions"):
        l2d.Router(run, roster=prices, spend=0.1).submit({"id": 1, "x": 0})


def test_a_full_queue_refuses_new_cases_until_there_is_room(desk, monkeypatch):
    monkeypatch.setattr("l2d.serving.queueing.MOST_OPEN", 4)
    monkeypatch.setattr("l2d.serving.queueing._UNCOUNTED", 1)
    with desk() as router:
        router.submit_all([case(i) for i in range(4)], NINE)
        with pytest.raises(l2d.StoreDown, match="The queue is full, at 4"):
            router.submit(case("more"), NINE)
        router.answer(router.next("ann", NINE)["id"], "ann", "no", now=at(1))
        assert router.submit(case("more"), at(1))["status"] == "waiting"
