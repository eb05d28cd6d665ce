"""Gradient-boosted trees."""

from collections.abc import Sequence
from typing import Any

import l2d

# Leaves in a tree, rounds of boosting, and the length of a step.
_SIZES = ((4, 60, 0.1), (8, 100, 0.1), (16, 150, 0.1), (32, 200, 0.1))
# So many cases bear longer steps, and each round reads them all.
LARGE, _ON_LARGE = 100_000, (31, 35, 0.35)


class Trees(l2d.Learner):
    """Histogram gradient boosting, with the size of tree that cross-validation favours."""

    def candidates(self, task: l2d.Task, cases: int) -> dict[str, Sequence[Any]]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        sizes = _SIZES if cases < 5_000 else _SIZES[1:] if cases < LARGE else [_ON_LARGE]
        return {
            "trees": [
                HistGradientBoostingClassifier(
                    max_iter=rounds,
                    learning_rate=step,
                    max_leaf_nodes=leaves,
                    min_samples_leaf=min(20, max(cases // 20, 1)),
                    # A leaf of a rare class has little curvature, and would take huge steps.
                    l2_regularization=5.0,
                    max_features=0.5,
                    max_bins=255 if cases < LARGE else 127,
                    early_stopping=False,
                )
                for leaves, rounds, step in sizes
            ]
        }
