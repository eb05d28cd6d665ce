"""Who may take which case, and costs and prices by case."""

import itertools
from pathlib import Path

import logs
import numpy as np
import pytest

import l2d
from l2d.tables.amounts import parse_amount

NEW = logs.review_log(200, seed=1)
AMOUNT, REGION = np.array(NEW["amount"], float), np.array(NEW["region"])
ROSTER = {
    "expert": ["ann", "bob"],
    "capacity": [30, None],
    "price": ["0.001*amount+0.5", 2],
    "only_region": ["North | süd", None],
    "min_amount": [None, 1800],
    "max_amount": [None, 2600],
}
COSTS = {"fraud": {"ok": "0.01*amount", "Café": "0.01*amount"}, "ok": {"fraud": 9, "Café": 9}}
MAY = {"ann": REGION != "west", "bob": (AMOUNT >= 1800) & (AMOUNT <= 2600)}


@pytest.mark.parametrize("explore", [None, 0.5])
@pytest.mark.parametrize(
    "rule", ["argmax", "bayes", "budget:0.6", "capacity", "confidence:2", "guarantee:0.01"]
)
def test_no_case_goes_to_someone_who_may_not_take_it(log_run, rule, explore):
    queue = l2d.predict(log_run, NEW, rule=rule, roster=ROSTER, costs=COSTS, explore=explore)
    for name, may in MAY.items():
        assert (queue["expert"] == name).any()
        assert may[queue["expert"] == name].all()
    assert (queue["expert"] == "ann").sum() <= 30


def test_the_rivals_obey_the_terms_too(log_run):
    forecast = l2d.evaluate(log_run, dataset=NEW, roster=ROSTER, costs=COSTS)["test"]["forecast"]
    for rival in forecast["baselines"].values():
        assert rival["deferred"] <= MAY["bob"].mean() + 30 / 200 + 1e-9


def test_terms_given_to_train_are_the_runs_own():
    roster = logs.write("roster.csv", ROSTER)
    run = l2d.train(
        dataset=logs.review_log(300), **logs.ROLES, epochs=3, roster=roster, costs=COSTS
    )
    given = l2d.predict(run, NEW, roster=roster, costs=COSTS)
    Path(roster).unlink()
    np.testing.assert_equal(l2d.predict(run, NEW), given)
    assert l2d.evaluate(run)["test"] == run.metrics["test"]
    assert run.config["costs"][1] == ["0.01*amount", 0, "0.01*amount"]
    assert set(l2d.predict(run, NEW, roster={"bob": 5})["expert"]) == {"", "bob"}


def test_a_case_is_decided_as_it_would_be_at_its_own_fixed_costs(log_run):
    roster = {"expert": ["ann", "bob"], "price": ["0.001*amount", 2]}
    queue = l2d.predict(log_run, NEW, costs=COSTS, roster=roster)
    for row in range(0, 200, 20):
        case, amount = {name: cells[row] for name, cells in NEW.items()}, AMOUNT[row]
        costs = COSTS | {"fraud": dict.fromkeys(("ok", "Café"), amount / 100)}
        alone = l2d.predict(
            log_run, case, costs=costs, roster=roster | {"price": [amount / 1000, 2]}
        )
        for column in ("case", "expert", "prediction"):
            assert alone[column].tolist() == [queue[column][row]]


@pytest.mark.parametrize("seed", range(10))
def test_capacity_stays_exact_under_limits_and_amounts_by_case(seed):
    rng = np.random.default_rng(seed)
    queue = l2d.Queue(
        class_probs=rng.dirichlet([1, 1], 6),
        expert_probs=rng.uniform(0.6, 1, (6, 2)),
        available=rng.random((6, 2)) < 0.7,
        prices=rng.random((6, 2)),
        costs=rng.uniform(1, 30, (6, 2, 2)) * (1 - np.eye(2)),
        capacities=[1, 2],
    )
    gains = np.column_stack([np.where(queue.available, queue.gains, -np.inf), np.zeros(6)])
    allowed = [
        c for c in itertools.product(range(3), repeat=6) if c.count(0) <= 1 and c.count(1) <= 2
    ]
    best = max(gains[range(6), choice].sum() for choice in allowed)
    assert gains[
        range(6), l2d.create("rule", "capacity").decide(queue).expert
    ].sum() == pytest.approx(best)


def test_capacity_where_every_gain_is_0():
    queue = l2d.Queue(class_probs=[[0.5, 0.5]] * 5, expert_probs=[[0.5]] * 5, capacities=2)
    assert (l2d.create("rule", "capacity").decide(queue).expert == 0).sum() == 2


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("amount", (1, "amount", 0)),
        (" 0.5 * order value + 10 ", (0.5, "order value", 10)),
        ("2e-3*net-amount-1.5", (0.002, "net-amount", -1.5)),
        ("fee (EUR)", (1, "fee (EUR)", 0)),
        (3, (0, "", 3)),
    ],
)
def test_an_amount_is_parsed_and_reads_back(written, read):
    for amount in (first := parse_amount(written, ""), parse_amount(first.spelled(), "")):
        assert (amount.slope, amount.column, amount.base) == read


@pytest.mark.parametrize(
    ("roster", "message"),
    [
        (
            "expert,price\nann,1\nbob,amount**2",
            r"roster.csv, line 3: 'amount\*\*2' is no amount.*A\*COL\+B",
        ),
        ("expert,price\nann,__import__('os')", "line 2: .* is no amount"),
        ("expert,price\nann,amount+score", "line 2: .* is no amount"),
        (
            "expert,price\nann,2*amout",
            "roster.csv, line 2: .*no column 'amout'. Did you mean 'amount'",
        ),
        ("expert,only_lang\nann,\nbob,es", "roster.csv, line 3, only_lang: .*no column 'lang'"),
        ("expert,min_amount\nann,lots", "line 2: min_amount is 'lots'. Write a number"),
        ("expert,max_region\nann,3", "row 1: region is .*a number"),
        ("expert,price\nann,score", r"row \d+: score is .*0 or more"),
        ("expert,capacty\nann,3", "Did you mean 'capacty'"),
    ],
)
def test_bad_terms_get_one_message(log_run, roster, message):
    Path("roster.csv").write_text(roster)
    with pytest.raises(l2d.InputError, match=message):
        l2d.predict(log_run, NEW, roster="roster.csv")
    with pytest.raises(l2d.InputError, match=message):
        l2d.train(dataset=NEW, **logs.ROLES, roster="roster.csv")
    assert not Path("runs").exists()


@pytest.mark.parametrize("role", ["asked_prob", "audit_prob"])
@pytest.mark.parametrize("chance", ["0", "1.5", "-0.1", "often"])
def test_a_chance_that_is_none_is_refused_with_its_line(role, chance):
    path = logs.write("log.csv", NEW | {"p": ["0.5", chance] + ["0.5"] * 198})
    with pytest.raises(
        l2d.InputError, match=f"log.csv, line 3: p is '{chance}'. Write a propensity"
    ):
        l2d.train(dataset=path, **logs.ROLES, **{role: "p"})


def test_a_name_with_no_record_starts_below_the_teams_with_a_warning(log_run, said):
    queue = l2d.predict(log_run, NEW, roster={"anne": 10})
    assert "anne is on the roster and has no record" in said.text
    assert "Did you mean 'ann'?" in said.text
    assert (queue["expert"] == "anne").sum() == 10
    assert 0.45 < queue["expert_confidence"].mean() < 0.62  # The team is right on 67%.
    test = l2d.evaluate(log_run, roster={"anne": None})["test"]
    assert (test["helped"], test["forecast"]["supported"]) == (None, 0)
    assert "anne answered too few" in test["verdict"]


def test_a_budget_of_less_than_one_case_says_so(log_run, said):
    four = {name: cells[:4] for name, cells in NEW.items()}
    assert not l2d.predict(log_run, four, rule="budget:0.2")["deferred"].any()
    assert "20% of 4 cases is less than one case" in said.text


def test_a_limit_may_be_on_a_column_that_training_never_saw(log_run):
    cases, roster = NEW | {"desk": ["a", "b"] * 100}, {"expert": ["ann"], "only_desk": ["b"]}
    deferred = l2d.predict(log_run, cases, roster=roster, rule="confidence")["deferred"]
    assert deferred[1::2].any()
    assert not deferred[::2].any()


def test_a_new_log_is_forecast_under_terms_on_its_own_columns(log_run):
    log = NEW | {"desk": ["a", "b"] * 100, "fee": np.arange(200)}
    terms = {"roster": {"expert": ["ann"], "only_desk": ["b"]}, "costs": {"fraud": {"ok": "fee"}}}
    forecast = l2d.evaluate(log_run, dataset=log, **terms)["test"]["forecast"]
    assert 0 < forecast["deferred"] == l2d.predict(log_run, log, **terms)["deferred"].mean() <= 0.5


def test_limits_that_cannot_be_meant_are_pointed_out(log_run, said):
    l2d.predict(log_run, NEW, roster={"expert": ["ann"], "only_region": ["north,west"]})
    assert "only_region admits no case, so ann gets none" in said.text
    with pytest.raises(l2d.InputError, match="above the maximum"):
        l2d.predict(log_run, NEW, roster={"expert": ["ann"], "min_amount": [9], "max_amount": [1]})
    with pytest.raises(l2d.InputError, match="truth is not known when a case arrives"):
        l2d.train(dataset=NEW, **logs.ROLES, roster={"expert": ["ann"], "only_truth": ["ok"]})


def test_a_limits_heading_may_be_words_and_a_stray_line_is_nobody(log_run):
    roster = {"expert": ["ann"], "Max amount": [1500]}
    assert AMOUNT[l2d.predict(log_run, NEW, roster=roster)["deferred"]].max() <= 1500
    with pytest.raises(l2d.InputError, match="row 2 names no expert"):
        l2d.predict(log_run, NEW, roster={"ann": 3, "---": None})
