"""Who is good at what, in worlds where that is known."""

from pathlib import Path

import numpy as np
import pytest
from marks import slow, slow_but

import l2d

ROLES = {"label": "truth", "reviewer": "who", "answer": "said"}
TEAM = np.array(["ann", "bob"])
REGIONS = {
    "upright": lambda x: x[:, 3] > 0,
    "slanted": lambda x: x[:, 2] + x[:, 3] - x[:, 4] > 0,
    "band": lambda x: abs(x[:, 3]) < 0.67,
}


def world(skill, n=1500, seed=0):
    """Three classes. `skill` gives N×2 accuracies from the inputs, the true η and the time."""
    rng = np.random.default_rng(seed)
    truth, who = rng.integers(3, size=n), rng.integers(2, size=n)
    x = rng.normal(size=(n, 6)) + np.eye(6)[truth] * [1.2, 1.2, 0, 0, 0, 0]
    odds = np.exp(1.2 * x[:, :3] * [1, 1, 0] - [0.72, 0.72, 0])
    eta = odds / odds.sum(1, keepdims=True)
    right = rng.random(n) < skill(x, eta[np.arange(n), truth], np.arange(n) / n)[np.arange(n), who]
    said = (truth + ~right * rng.integers(1, 3, n)) % 3
    log = {f"x{i}": x[:, i] for i in range(6)} | {"truth": truth, "who": TEAM[who], "said": said}
    return log, x, eta


def by_region(region):
    return lambda x, *_: np.where(np.column_stack([region(x), ~region(x)]), 0.97, 1 / 3)


@pytest.mark.parametrize(
    ("region", "how"),
    [*((region, "linear") for region in REGIONS), slow("upright", "network"), ("upright", "given")],
)
def test_each_case_goes_to_whoever_is_right_in_its_region(region, how):
    (log, _, eta), (new, x, new_eta) = (
        world(by_region(REGIONS[region]), n, n) for n in (1500, 3000)
    )
    settings = {"learner": how}
    if how == "given":
        settings = {"model_probs": "p_*"}
        log |= {f"p_{k}": eta[:, k] for k in range(3)}
        new |= {f"p_{k}": new_eta[:, k] for k in range(3)}
    queue = l2d.predict(l2d.train(dataset=log, **ROLES, **settings), new)
    sent = queue["deferred"]
    assert sent.mean() > 0.8
    assert ((queue["expert"] == "ann") == REGIONS[region](x))[sent].mean() >= 0.95


@pytest.mark.parametrize("seed", slow_but([0], range(6)))
def test_reviewers_who_differ_in_nothing_have_no_specialities(seed):
    """Both find the same cases hard, which is no speciality."""

    def skill(x, eta, _):
        return np.repeat(0.5 + 0.3 * eta + 0.15 * (x[:, 4] > 0), 2).reshape(-1, 2)

    log = world(skill, 3000, seed)[0] | {"day": np.arange(3000)}
    run = l2d.train(dataset=log, time="day", **ROLES, learner="linear")
    annotators = run.metrics["test"]["behaviour"]
    assert not any(each["strong"] or each["weak"] for each in annotators["experts"].values())
    assert annotators["half_life"] is None


def test_what_is_hard_for_the_model_is_known_to_be_hard_for_the_experts():
    def skill(x, eta, _):
        return np.repeat(0.35 + 0.65 * eta, 2).reshape(-1, 2)

    run = l2d.train(dataset=world(skill, 5000)[0], **ROLES, learner="linear")
    new, _, eta = world(skill, 3000, 1)
    true_q, unsure = 0.35 + 0.65 * (eta**2).sum(1), eta.max(1) < 0.45
    fitted, plain = (
        l2d.predict(run, new, skill=s)["expert_confidence"] for s in ("auto", "estimated")
    )
    assert "hardness" in run.metrics["test"]["behaviour"]["depends_on"]
    assert abs((fitted - true_q)[unsure].mean()) < 0.03 < (plain - true_q)[unsure].mean()


def test_a_reviewer_who_has_changed_is_taken_as_they_are_now():
    def skill(x, eta, time):
        return np.column_stack([np.where(time < 0.55, 0.95, 0.7), np.where(time < 0.55, 0.7, 0.95)])

    log = world(skill, 4000)[0] | {"day": np.arange(4000) // 40}
    run = l2d.train(dataset=log, time="day", **ROLES, learner="linear")
    assert run.metrics["test"]["behaviour"]["half_life"] < 30
    assert set(l2d.predict(run, log)["expert"]) == {"", "bob"}
    assert (l2d.predict(run, log, skill="estimated")["expert"] == "ann").mean() > 0.5


@pytest.mark.slow
def test_the_example_sends_each_desk_its_own_kind_of_case_and_says_why(cli):
    example = Path(__file__).parents[2] / "docs/example"
    flags = [
        "--id",
        "payment",
        "--time",
        "day",
        "--label",
        "outcome",
        "--reviewer",
        "desk",
        "--answer",
        "decision",
    ]
    out = cli("train", "--dataset", example / "log.csv", *flags, "--details").out
    assert "strong on channel card" in out
    queue = l2d.predict("runs", example / "june.csv", explain=True, with_inputs=True)
    sent = queue["deferred"]
    assert sent.mean() > 0.7
    assert set(zip(queue["expert"][sent], queue["channel"][sent], strict=True)) == {
        ("cards", "card"),
        ("transfers", "transfer"),
    }
    np.testing.assert_allclose(
        queue["gain"], queue["expert_confidence"] - queue["model_confidence"], atol=2e-6
    )
    for reason, expert, channel in zip(
        queue["reason"], queue["expert"], queue["channel"], strict=True
    ):
        ending = f"(helped most by channel = {channel})" if expert else "asking would not pay"
        assert reason.endswith(ending)
    assert "strong on channel transfer" in l2d.report("runs", out="page.html").read_text()


@pytest.mark.slow
def test_a_long_record_gives_the_same_estimates_on_any_number_of_threads():
    log, _, eta = world(by_region(REGIONS["upright"]), 26_000)
    log |= {f"p_{k}": eta[:, k] for k in range(3)}
    new = {name: column[:200] for name, column in log.items()}
    one, three = (
        l2d.predict(
            l2d.train(dataset=log, **ROLES, model_probs="p_*", threads=n, runs=f"r{n}"), new
        )
        for n in (1, 3)
    )
    assert one["deferred"].any()
    for name in one:
        np.testing.assert_array_equal(one[name], three[name])
