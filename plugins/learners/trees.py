"""Gradient-boosted trees."""

from collections.abc import Sequence
from typing import Any

import l2d

# Leaves in a tree, and rounds of boosting.
_SIZES = ((4, 60), (8, 100), (16, 150), (32, 200))


class Trees(l2d.Learner):
    """Histogram gradient boosting, with the size of tree that cross-validation favours."""

    def candidates(self, task: l2d.Task, cases: int) -> dict[str, Sequence[Any]]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        smallest = 0 if cases < 5_000 else 1 if cases < 100_000 else 2
        return {
            "trees": [
                HistGradientBoostingClassifier(
                    max_iter=rounds,
                    max_leaf_nodes=leaves,
                    min_samples_leaf=min(20, max(cases // 20, 1)),
                    # A leaf of a rare class has little curvature, and would take huge steps.
                    l2_regularization=5.0,
                    max_features=0.5,
                    early_stopping=False,
                )
                for leaves, rounds in _SIZES[smallest:]
            ]
        }
