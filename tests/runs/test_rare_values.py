"""What could name a person is in no file of a run."""

import struct

import numpy as np
import pytest
import queues

import l2d

MAIL, WORD, CARD = "quixby@example.org", "quixby", 4_111_111_111_111_129


def held(run):
    return b"".join(file.read_bytes() for file in run.path.rglob("*") if file.is_file()).lower()


def log_with(usual, rare):
    """A column `extra`, whose rare value is in each split and twice in training."""
    split = np.resize(["train", "train", "validation", "test"], 400)
    extra = [rare] * 4 + [usual[i % len(usual)] for i in range(396)]
    return queues.review_log(400) | {"split": split, "extra": extra}


@pytest.mark.parametrize(
    ("usual", "rare", "settings"),
    [
        (["web", "shop", "app"], MAIL, {"refit": True}),
        (["web", "shop", "app"], MAIL, {"ignore": ["extra"]}),
        (["web", "shop", "app"], MAIL, {"roster": [{"expert": "ann", "only_extra": "web"}]}),
        (
            ["good day", "bad day", "a day"],
            f"to {MAIL}",
            {"text": "extra", "text_encoder": "words"},
        ),
        ([1.5, 2.5, 7], MAIL, {"refit": True}),
        ([1.5, 2.5, 7], CARD, {"refit": True}),
        ([""], CARD, {}),
        (range(4 * 10**15 + 1, 4 * 10**15 + 10**14, 10**12), CARD, {}),
        (range(4 * 10**15 + 1, 4 * 10**15 + 10**14, 10**12), CARD, {"ignore": ["extra"]}),
    ],
)
def test_a_value_that_few_cases_have(usual, rare, settings):
    log = log_with(usual, rare)
    content = held(
        l2d.train(dataset=log, **queues.ROLES, split="split", learner="linear", **settings)
    )
    forms = [WORD.encode(), str(CARD).encode(), repr(float(CARD)).encode(), struct.pack("<d", CARD)]
    assert [form for form in forms if form.lower() in content] == []
    assert b'"es"' in content


def test_a_value_that_only_one_customer_has():
    log = queues.review_log(600)
    log["case"] = [f"customer {i // 10}" for i in range(600)]
    log["mail"] = [f"{i // 10}.{MAIL}" for i in range(600)]
    assert WORD.encode() not in held(l2d.train(dataset=log, **queues.ROLES, learner="linear"))


def test_a_limit_still_admits_the_rare_value_that_it_names():
    log, roster = log_with(["web", "shop"], "kiosk"), [{"expert": "ann", "only_extra": "kiosk"}]
    log["x"][3] = 0.8  # The model is unsure of it.
    run = l2d.train(dataset=log, **queues.ROLES, split="split", learner="linear", roster=roster)
    assert l2d.evaluate(run)["test"]["coverage"] == 0.99
