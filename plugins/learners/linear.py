"""Logistic regression."""

from collections.abc import Sequence
from typing import Any

import l2d


class Linear(l2d.Learner):
    """Multinomial logistic regression, with the ridge penalty that cross-validation favours."""

    def candidates(self, task: l2d.Task, cases: int) -> dict[str, Sequence[Any]]:
        from sklearn.linear_model import LogisticRegression

        # The strongest penalty lets all the standardised inputs together move a logit by about 1.
        strongest = 1 / max(task.input_shape[0], 1)
        # The weights of words are far smaller than those inputs, and need the path's far end.
        steps: tuple[int, ...] = (1, 4, 16, 64, 256, 1024, 4096)
        if cases >= 20_000:  # From 2,000 cases for each input, no penalty here holds much back.
            steps = (1, 16, 256, 1024, 4096) if cases * strongest < 2_000 else (16,)
        # With more inputs than cases, the last steps to the optimum only fit noise.
        settings = {"max_iter": 300, "tol": 1e-3 if task.input_shape[0] > cases else 1e-4}
        return {"linear": [LogisticRegression(C=strongest * step, **settings) for step in steps]}
