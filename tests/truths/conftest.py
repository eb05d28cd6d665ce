import numpy as np
import pandas as pd
import pytest

import l2d

CLASSES = np.array(["bird", "cat", "dog"])
ROLES = {"id": "case", "reviewer": "who", "answer": "said", "learner": "linear"}
SKILL = {"north": 0.92, "south": 0.8, "west": 0.6}


class Crowd:
    """Cases whose truth is known here alone, and three simulated reviewers' answers to each.

    On the share `blind` of the cases, all of them see the same wrong class.
    """

    def __init__(self, n=1500, seed=0, blind=0.0, signal=1.4, skill=SKILL):
        rng = np.random.default_rng(seed)
        truth = rng.integers(3, size=n)
        x = rng.normal(size=(n, 3)) + signal * np.eye(3)[truth]
        self.cases = pd.DataFrame(x, columns=["a", "b", "c"]).assign(
            case=[f"c{i}" for i in range(n)]
        )
        self.truth = pd.Series(CLASSES[truth], self.cases.case)
        seen, said = truth + (rng.random(n) < blind), {}
        for name, accuracy in skill.items():
            said[name] = CLASSES[(seen + rng.integers(1, 3, n) * (rng.random(n) > accuracy)) % 3]
        self.said = pd.DataFrame(said, self.cases.case)
        self.reviews = self.said.reset_index().melt("case", var_name="who", value_name="said")

    @property
    def one_each(self):
        return self.reviews.sample(frac=1, random_state=0).drop_duplicates("case")

    def with_truths(self, share):
        checked = np.random.default_rng(1).random(len(self.cases)) < share
        return self.cases.assign(truth=np.where(checked, self.truth, ""))

    def filled(self, audit):
        return pd.DataFrame(audit).assign(label=self.truth[audit["id"]].to_numpy())

    def accuracies(self, run):
        """That of the run's queue for these cases, and of its model."""
        queue, truth = l2d.predict(run, self.cases), self.truth.to_numpy()
        theirs = self.said.to_numpy()[
            np.arange(len(truth)), self.said.columns.get_indexer(queue["expert"])
        ]
        final = np.where(queue["deferred"], theirs, queue["prediction"])
        return np.mean(final == truth), np.mean(queue["prediction"] == truth)


@pytest.fixture(scope="session")
def crowds():
    return Crowd


@pytest.fixture(scope="session")
def fit(tmp_path_factory):
    """Trains on files, which `audit` and `labels` then find again."""

    def train(cases, reviews, **settings):
        folder = tmp_path_factory.mktemp("crowd")
        cases.to_csv(folder / "cases.csv", index=False)
        reviews.to_csv(folder / "reviews.csv", index=False)
        files = {"dataset": folder / "cases.csv", "reviews": folder / "reviews.csv"}
        return l2d.train(**files, **ROLES | settings, runs=folder / "runs")

    return train


@pytest.fixture(scope="session")
def crowd():
    return Crowd()


@pytest.fixture(scope="session")
def inferred(crowd, fit):
    return fit(crowd.cases, crowd.reviews)


@pytest.fixture(scope="session")
def agreed(crowds, fit):
    crowd = crowds(4000, signal=3, skill=dict.fromkeys(SKILL, 0.98))
    return crowd, fit(crowd.cases, crowd.one_each)
