"""A case is read, scored and decided alike, whatever its company and whichever door it takes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clients import client_of

import l2d

CLASSES, TEAM = np.array(["Fine", "Fraud", "Test"]), ["ann", "bob"]
EXPORT_PAGE = Path(__file__).resolve().parents[2] / "docs/export.md"
ROSTER = [
    {"expert": "ann", "price": "0.0002*amount", "only_channel": "card|wire transfer"},
    {"expert": "bob", "price": 0.03, "max_amount": 560},
]
COSTS = {"Fraud": {"Fine": "0.004*amount"}, "Fine": {"Fraud": 0.5}}


def world(n, seed):
    """Clean cases, and what became known of them."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n)
    channel = np.array(["Card", "Wire  Transfer", "CASH"])[(truth + (rng.random(n) < 0.5)) % 3]
    guess = np.where(rng.random(n) < (sure := rng.uniform(0.5, 1, n).round(2)), truth, 0)
    cases = {
        "case": [f"c{seed}-{i}" for i in range(n)],
        "amount": (450 + 50 * (truth + rng.normal(size=n))).round(3),
        "share": np.where(rng.random(n) < 0.1, np.nan, rng.integers(0, 100, n) / 100),
        "days": np.where(rng.random(n) < 0.1, 99999, 10 * truth + rng.integers(0, 30, n)),
        "channel": channel,
        "zip": np.array(["00501", "02134", "90210"])[(truth + rng.integers(2, size=n)) % 3],
    }
    own = {"guess": CLASSES[guess], "sure": np.where(rng.random(n) < 0.2, 1, sure)}
    known = {"truth": CLASSES[truth]}
    for name, skill in zip(TEAM, ([0.95, 0.9, 0.5], [0.5, 0.7, 0.95]), strict=True):
        right = rng.random(n) < np.array(skill)[truth]
        known[name] = CLASSES[np.where(right, truth, (truth + rng.integers(1, 3, n)) % 3)]
        known[f"right_{name}"] = 1 * right
    return pd.DataFrame(cases), pd.DataFrame(own), pd.DataFrame(known)


def as_people_write(cases):
    """Each cell in one of the ways that mean the same, or that mean nothing is known."""
    ways = {
        "amount": lambda v: [v, f"${v}", f"{v:.4f} €", f" {v} ", f"{v:.6e}"],
        "share": lambda v: [None, "NA", ""] if v != v else [v, f"{100 * v:.0f}%", f"{v:.2f}"],
        "channel": lambda v: [v, v.lower(), f" {v.upper()}", "crypto", None, "N/A"],
        "zip": lambda v: [v, int(v)],
    }
    rows = cases.to_dict("records")
    for i, row in enumerate(rows):
        row |= {name: (each := way(row[name]))[i % len(each)] for name, way in ways.items()}
    return rows


def with_own_model(scale):
    def columns(cases, own):
        return cases.assign(guess=own["guess"], sure=scale(own["sure"]))

    return columns, {"model_label": "guess", "model_confidence": "sure"}


def with_own_probs(cases, own):
    probs = {
        f"p_{c}": np.where(own["guess"] == c, own["sure"], (1 - own["sure"]) / 2) for c in CLASSES
    }
    return cases.assign(**{name: (100 * each).round(1) for name, each in probs.items()})


def alone(cases, _):
    return cases


KINDS = {
    "linear": (alone, {"learner": "linear"}),
    "terms": (alone, {"learner": "linear", "roster": ROSTER, "costs": COSTS}),
    "network": (alone, {"surrogate": "lova", "epochs": 5}),
    "per cent": with_own_model(lambda sure: (100 * sure).round()),
    "logarithm": with_own_model(lambda sure: np.log(sure).round(4)),
    "probabilities": (with_own_probs, {"model_probs": "p_*"}),
    "outcomes": (alone, {"label": None, "answer": (), "outcome": "right_*"}),
}
RULES = [(kind, None) for kind in KINDS] + [
    ("linear", "confidence"),
    ("terms", "confidence"),
    ("linear", "consult:0.02,most=2"),
    ("network", "panel:2"),
    ("network", "open_panel:3"),
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """For a kind of run: the run, and new cases."""
    runs = {}

    def of(kind):
        columns, settings = KINDS[kind]
        if kind not in runs:
            cases, own, known = world(500, 0)
            told = known.filter(like="right_") if kind == "outcomes" else known[["truth", *TEAM]]
            roles = {"id": "case", "label": "truth", "answer": TEAM} | settings
            log = pd.concat([columns(cases, own), told], axis=1)
            runs[kind] = l2d.train(dataset=log, **roles, runs=tmp_path_factory.mktemp("parity"))
        return runs[kind], as_people_write(columns(*world(30, 1)[:2]))

    return of


def as_frame(rows):
    return pd.DataFrame(rows, dtype=object)


def rows_of(queue):
    rows = pd.DataFrame(queue).rename(columns={"case": "id"}).to_dict("records")
    return [{name: None if c != c or c == "" else c for name, c in row.items()} for row in rows]


def assert_same(found, expected):
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize(("kind", "rule"), RULES)
def test_every_door_gives_the_same_decisions(trained, kind, rule):
    (run, cases), options = trained(kind), {"rule": rule, "explore": 0.2, "audit": 0.3}
    as_frame(cases).to_csv("new.csv", index=False)
    queue = rows_of(l2d.predict(run, "new.csv", **options))
    assert len({row["expert"] for row in queue}) > 1

    order = np.random.default_rng(0).permutation(len(cases))
    shuffled = l2d.predict(run, as_frame([cases[i] for i in order]), **options)
    assert_same(rows_of(shuffled), [queue[i] for i in order])
    singly = [rows_of(l2d.predict(run, case, **options))[0] for case in cases[:6]]
    assert_same(singly, queue[:6])
    assert_same(list(map(l2d.Router(run, **options).decide, cases)), queue)
    assert_same(l2d.Router(run, **options).decide_all(cases), queue)
    reply = client_of(run, **options).post("/v1/decisions", json={"cases": cases})
    assert_same(reply.json()["decisions"], queue)


@pytest.mark.parametrize(("kind", "rule"), RULES)
def test_every_door_gives_the_same_final_label(trained, kind, rule):
    (run, cases), rng = trained(kind), np.random.default_rng(0)
    router, client = l2d.Router(run, rule=rule), client_of(run, rule=rule)
    client.post("/v1/decisions", json={"cases": cases})
    first = [each for each in router.decide_all(cases) if each["deferred"]]
    answers = [
        {"id": each["id"], "expert": each["expert"], "answer": rng.choice([*CLASSES, "skip"])}
        for each in first
    ]
    for each in answers[::3]:  # A colleague takes some of the cases over.
        each["expert"] = TEAM[each["expert"] == TEAM[0]]
    final = {each["id"]: router.answer(**each) for each in answers}
    served = client.post("/v1/answers", json={"answers": answers}).json()["decisions"]
    assert_same(list({each["id"]: each for each in served}.values()), list(final.values()))
    table = as_frame(answers).rename(columns={"id": "case"})
    queue = rows_of(l2d.predict(run, as_frame(cases), rule=rule, answers=table))
    assert_same([row for row in queue if row["id"] in final], list(final.values()))


def test_under_a_rule_that_asks_once_the_answer_is_final_as_the_forecast_takes_it(trained):
    run, cases = trained("linear")
    answers = {"case": [case["case"] for case in cases], "ann": ["Test"] * len(cases)}
    assert set(l2d.predict(run, as_frame(cases), answers=answers)["prediction"]) == {"Test"}


def test_the_estimator_decides_as_its_run_does():
    cases, _, known = world(500, 0)
    estimator = l2d.DeferralClassifier(settings={"learner": "linear"}, runs="runs")
    estimator.fit(cases.drop(columns="case"), known["truth"], answers=known[TEAM])
    new = as_people_write(world(30, 1)[0].drop(columns="case"))
    queue = rows_of(estimator.decide(as_frame(new)))
    served = l2d.Router("runs").decide_all(new)
    for others in (rows_of(l2d.predict("runs", as_frame(new))), served):
        assert_same([{name: row[name] for name in queue[0]} for row in others], queue)
    confidence = estimator.predict_proba(as_frame(new)).max(1)
    assert confidence == pytest.approx([row["model_confidence"] for row in queue], abs=1e-5)


@pytest.mark.parametrize("kind", ["linear", "network"])
def test_the_exported_graph_with_the_manuals_code_decides_as_predict_does(trained, kind):
    run, cases = trained(kind)[0], world(400, 2)[0]
    l2d.export(run, out="payments.onnx", rule="bayes")
    (code,) = re.findall(r"```python\n(.*?)```", EXPORT_PAGE.read_text(), re.DOTALL)
    exec(code.partition("\ncase = ")[0], manual := {})
    queue = rows_of(l2d.predict(run, cases, rule="bayes"))
    plain = cases.astype(object).where(cases.notna(), None).to_dict("records")
    for case, row in zip(plain, queue, strict=True):
        eta, q = manual["estimates"](case)
        assert eta.max() == pytest.approx(row["model_confidence"], abs=2e-3)
        assert q.max() == pytest.approx(row["expert_confidence"], abs=2e-3)
        if min(abs(q.max() - eta.max()), np.ptp(q), np.diff(np.sort(eta))[-1]) > 4e-3:
            assert row["prediction"] == CLASSES[eta.argmax()]
            assert row["expert"] == (TEAM[q.argmax()] if q.max() >= eta.max() else None)
