"""The default learner for a table."""

from collections.abc import Sequence
from typing import Any

import l2d

from .kernel import Kernel
from .linear import Linear
from .trees import LARGE, Trees

_MOST_FOR_KERNEL = 30_000
# Boosting grows a tree for each class, and each looks at every cell of the cases that it is given.
_MOST_TREE_WORK, _MOST_SEARCHED = 10_000_000, 40_000


class Auto(l2d.Learner):
    """Cross-validates `linear`, `trees` and `kernel`, and stacks those that earn a weight.

    The kernel is left out above 30,000 cases, and where over 1,000 inputs outnumber the cases.
    Trees are left out where inputs × classes exceed the number of cases, or else 250 at 40,000
    cases and 500 from 100,000.
    """

    def candidates(self, task: l2d.Task, cases: int) -> dict[str, Sequence[Any]]:
        learners: list[l2d.Learner] = [Linear()]
        if cases <= _MOST_FOR_KERNEL and task.input_shape[0] <= max(cases, 1000):
            learners.append(Kernel(1000 if task.input_shape[0] > 64 else 300))
        # A large table tries one size of tree, so it can afford wider ones.
        widest = 500 if cases >= LARGE else _MOST_TREE_WORK / min(cases, _MOST_SEARCHED)
        if task.input_shape[0] * task.n_classes <= min(cases, widest):
            learners.append(Trees())
        families = (learner.candidates(task, cases) for learner in learners)
        return {name: family for each in families for name, family in each.items()}
