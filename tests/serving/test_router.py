"""One case at a time, held against the batch and against a known truth."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest
import queues
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from marks import slow
from queues import columns, roster, world

import l2d
from l2d.serving import ledger

PRICED = [
    {"expert": "ann", "price": "0.5*size"},
    {"expert": "bob", "price": 3},
    {"expert": "cy", "price": 1},
]


def loads(decisions):
    return Counter(each["expert"] for each in decisions if each["deferred"])


def paid(cases, experts):
    return sum(
        {"ann": 0.5 * case["size"], "bob": 3, "cy": 1}.get(who, 0)
        for case, who in zip(cases, experts, strict=True)
    )


def gain(cases, experts):
    """What asking truly adds, from the world's own posterior."""
    total = 0
    for case, who in zip(cases, experts, strict=True):
        yes = 1 / (1 + np.exp(1.28 - 1.6 * case["x"]))
        total += queues.skill(who, case["lang"]) - max(yes, 1 - yes) if who else 0
    return total


@pytest.mark.parametrize("rule", ["bayes", "confidence", "argmax", "consult:0.03,most=2"])
def test_with_no_limit_it_decides_as_predict_does(run, rule):
    cases, _ = world(60, 1)
    terms = {
        "rule": rule,
        "roster": [{"expert": "ann", "only_lang": "en"}, {"expert": "cy", "max_size": 4}],
    }
    terms["costs"] = {"yes": {"no": "size"}}
    router, queue = (
        l2d.Router(run, **terms, audit=0.3),
        l2d.predict(run, columns(cases), **terms, audit=0.3),
    )
    queue["id"] = queue.pop("case")
    for row, case in enumerate(cases):
        expected = {
            name: None if (c := values.tolist()[row]) == "" or c != c else c
            for name, values in queue.items()
        }
        assert router.decide(case) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    "terms",
    [
        {"roster": roster(ann=120, bob=120, cy=40)},
        slow({"rule": "capacity:80"}),
        slow({"rule": "budget:0.15"}),
        slow({"rule": "confidence", "roster": roster(ann=100, bob=100)}),
        slow({"roster": PRICED, "spend": 0.3}),
        {"roster": [PRICED[0] | {"capacity": 80}, *PRICED[1:]], "spend": 0.3},
    ],
    ids=["capacities", "capacity rule", "budget", "confidence", "spend", "spend and capacity"],
)
def test_pacing_gains_nearly_as_much_as_deciding_the_period_at_once(run, terms):
    cases, _ = world(1500, 2)
    paced = [each["expert"] for each in l2d.Router(run, **terms, expected=1500).decide_all(cases)]
    assert gain(cases, paced) > 0.95 * gain(
        cases, l2d.predict(run, columns(cases), **terms)["expert"]
    )


def test_a_batch_of_no_known_volume_is_first_come_first_served(run):
    cases, _ = world(900, 2)
    decided = l2d.Router(run, roster=roster(ann=60, bob=60)).decide_all(cases)
    assert not loads(decided[450:]) and sum(loads(decided).values()) == 120


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    capacities=st.lists(st.integers(0, 40), min_size=3, max_size=3),
    budget=st.sampled_from([0.05, 0.3, 1]),
    spend=st.sampled_from([None, 0.05, 0.6]),
    expected=st.sampled_from([None, 60, 120, 240]),
    explore=st.sampled_from([None, 0.2, 1]),
    at_once=st.sampled_from([1, 7, 120]),
)
def test_no_limit_is_passed_whatever_was_expected(
    run, capacities, budget, spend, expected, explore, at_once
):
    cases, _ = world(120, 3)
    seats = [seat | {"capacity": n} for seat, n in zip(PRICED, capacities, strict=True)]
    spend = spend if any(capacities) else None
    router = l2d.Router(
        run, rule=f"budget:{budget}", roster=seats, spend=spend, expected=expected, explore=explore
    )
    decided = [d for i in range(0, 120, at_once) for d in router.decide_all(cases[i : i + at_once])]
    assert all(loads(decided)[name] <= n for name, n in zip(queues.TEAM, capacities, strict=True))
    total = max(expected or 0, 120)
    assert loads(decided).total() <= budget * total
    assert spend is None or paid(cases, [d["expert"] for d in decided]) <= spend * total + 1e-6


@pytest.mark.parametrize("expected", [None, 1500])
def test_a_spend_is_used_and_not_passed(run, expected):
    cases, _ = world(1500, 4)
    decided = l2d.Router(run, roster=PRICED, spend=0.3, expected=expected).decide_all(cases)
    assert 0.28 < paid(cases, [each["expert"] for each in decided]) / 1500 <= 0.3 + 1e-9


def test_recorded_chances_weigh_each_experts_cases_up_to_all(run):
    cases, _ = world(6000, 5)
    terms = {"roster": roster(ann=1500, bob=1500, cy=400), "expected": 6000, "explore": 0.3}
    decided = l2d.Router(run, **terms).decide_all(cases)
    for name in queues.TEAM:
        weights = [1 / each["asked_prob"] for each in decided if each["expert"] == name]
        assert sum(weights) == pytest.approx(6000, rel=0.15)
    assert all((each["asked_prob"] is None) != each["deferred"] for each in decided)


def test_threads_that_repeat_ids_get_one_decision_and_use_one_place(run):
    cases, _ = world(60, 6)
    router = l2d.Router(run, roster=roster(ann=8, bob=8), expected=60)
    with ThreadPoolExecutor(6) as pool:
        passes = list(pool.map(lambda _: [router.decide(case) for case in cases], range(6)))
    assert all(each == passes[0] for each in passes)
    assert 5 < max(loads(passes[0]).values()) <= 8


def test_a_new_period_has_new_places_and_expects_as_many_cases(run, monkeypatch):
    monkeypatch.setattr(ledger, "now", lambda: datetime(2026, 1, 1, tzinfo=UTC))
    router, late = l2d.Router(run, roster=roster(ann=40), period="week"), []
    for seed, day in enumerate([4, 5, 12]):  # A Sunday, and two Mondays.
        monkeypatch.setattr(ledger, "now", lambda day=day: datetime(2026, 1, day, tzinfo=UTC))
        decided = router.decide_all(world(400, 10 + seed)[0])
        assert 35 <= loads(decided)["ann"] <= 40
        late.append(loads(decided[200:])["ann"])
    assert late[0] == 0 and min(late[1:]) > 10


def test_a_changed_roster_keeps_the_places_that_are_used(run):
    cases, _ = world(200, 7)
    router = l2d.Router(run, roster=roster(ann=5))
    assert loads(router.decide_all(cases[:100])) == {"ann": 5}
    router.set_roster(roster(ANN=7, newcomer=2))
    assert loads(router.decide_all(cases[100:])) == {"ann": 2, "newcomer": 2}


def test_answers_lead_on_as_they_do_in_predict(run):
    (cases, truths), rng, rule = world(40, 8), np.random.default_rng(0), "consult:0.01,most=3"
    router, heard = l2d.Router(run, rule=rule), []
    now = router.decide_all(cases)
    while any(each["expert"] for each in now):
        for i, each in enumerate(now):
            if who := each["expert"]:
                heard.append(
                    {
                        "case": each["id"],
                        "who": who,
                        "said": queues.reply(who, cases[i], truths[i], rng),
                    }
                )
                now[i] = router.answer(each["id"], who, heard[-1]["said"])
                assert router.answer(each["id"], who, heard[-1]["said"]) == now[i]
        queue = l2d.predict(run, columns(cases), rule=rule, answers=columns(heard))
        assert [each["expert"] or "" for each in now] == queue["expert"].tolist()
        assert [each["prediction"] for each in now] == queue["prediction"].tolist()
    assert max(Counter(each["case"] for each in heard).values()) > 1


def test_under_a_rule_that_asks_once_the_answer_is_the_label(run):
    router, case = l2d.Router(run), {"case": 7, "x": 1.0, "lang": "en", "size": 1}
    first = router.decide(case)
    assert (first["expert"], first["prediction"]) == ("ann", "yes")
    final = router.answer(7.0, "Ann", False)
    assert (final["expert"], final["prediction"], final["deferred"]) == (None, "no", False)
    assert router.decide(case) == first
    with pytest.raises(l2d.InputError, match="has answered 'no', which stands"):
        router.answer(7, "ann", "yes")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": "much"}, "'b', x: 'much' is no number"),
        ({"x": float("inf")}, "x: it is too large"),
        ({"x": 10**400}, "x: it is too large"),
        ({"lang": ["en"]}, "lang: it is no single value"),
        ({"lang": "\ud800"}, "lang: .* surrogate"),
        ({"size": -2}, "size: it is -2. Send a number that makes 0.5.size 0 or more"),
        ({"case": " "}, "id: it must have 1 to 200"),
    ],
)
def test_a_bad_case_is_named_and_nothing_of_its_call_is_kept(run, change, message):
    router, good = l2d.Router(run, roster=PRICED, spend=9), world(1, 9)[0][0]
    with pytest.raises(l2d.InputError, match=message):
        router.decide_all([good, good | {"case": "b"} | change])
    with pytest.raises(l2d.InputError, match="no such case"):
        router.label(good["case"], "yes")


def test_fields_are_read_as_a_tables_columns_are(run):
    router = l2d.Router(run)
    plain = router.decide({"case": "a", "x": 1, "lang": "es", "size": None})
    spelled = router.decide({"id": "b", "X": " 1.0", "Lang": "ES ", "size": "NA", "more": 1})
    assert spelled == plain | {"id": "b"}
    with pytest.raises(l2d.InputError, match=r"lang: it is missing\. The case has 'langg'"):
        router.decide({"case": "c", "x": 1, "langg": "es", "size": 1})


def test_a_run_on_arrays_takes_them_as_inputs(simulated_run):
    inputs = l2d.create("dataset", "gaussians:1000").load().inputs[:20]
    decided = l2d.Router(simulated_run).decide_all([{"inputs": each} for each in inputs])
    assert [each["expert"] or "" for each in decided] == l2d.predict(simulated_run, inputs)[
        "expert"
    ].tolist()


def test_it_imports_neither_torch_nor_scikit_learn(run):
    code = f"""import sys, l2d
l2d.Router({str(run.path)!r}, roster={{"ann": 1}}, expected=9).decide({world(1, 0)[0][0]})
assert not {{"torch", "sklearn"}} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)
