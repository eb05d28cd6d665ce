"""The rival: what a data scientist would write with scikit-learn in place of l2d.

One classifier for the label, one logistic regression for each reviewer, and each case goes to
whoever is expected to cost least.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler


class Plain:
    def __init__(
        self, x: np.ndarray, truth: np.ndarray, answers: pd.DataFrame, trees: bool
    ) -> None:
        """`answers` has a column for each reviewer, empty where they were not asked."""
        self.scaler = StandardScaler().fit(x)
        x = self.scaler.transform(x)
        model = HistGradientBoostingClassifier(max_depth=4, l2_regularization=5, random_state=0)
        self.model = (model if trees else LogisticRegression(C=0.1, max_iter=500)).fit(x, truth)
        self.reviewers: dict[str, Any] = {}
        for name, said in answers.items():
            asked = said.notna().to_numpy()
            right = said.to_numpy()[asked] == truth[asked]
            if min(right.sum(), (~right).sum()) >= 3:
                known = self._with_class(x[asked], truth[asked])
                self.reviewers[str(name)] = LogisticRegression(C=1 / x.shape[1], max_iter=500).fit(
                    known, right
                )

    def route(
        self,
        x: np.ndarray,
        may: pd.DataFrame,
        prices: Any = 0,
        stakes: Any = 1,
        probs: Any = None,
        budget: float = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels and reviewers. `stakes` is the cost of an error, by case and true class."""
        x, classes = self.scaler.transform(x), self.model.classes_
        risk = (self.model.predict_proba(x) if probs is None else probs) * stakes
        costs = pd.DataFrame(np.inf, may.index, may.columns)
        for name, reviewer in self.reviewers.items():
            wrong = [
                reviewer.predict_proba(self._with_class(x, np.full(len(x), c)))[:, 0]
                for c in classes
            ]
            costs[name] = (risk * np.column_stack(wrong)).sum(1)
        costs = (costs + prices).where(may, np.inf)
        gain = risk.sum(1) - risk.max(1) - costs.min(axis=1).to_numpy()
        deferred = (gain > 0) & (np.argsort(np.argsort(-gain)) < budget * len(x))
        return classes[risk.argmax(1)], np.where(
            deferred, costs.columns[costs.to_numpy().argmin(1)], ""
        )

    def _with_class(self, x: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.hstack([x, 3 * (truth[:, None] == self.model.classes_)])
