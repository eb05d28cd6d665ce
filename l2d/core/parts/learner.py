"""The contract of a learner."""

from collections.abc import Mapping, Sequence
from typing import Any

from l2d.core.parts.base import Part
from l2d.core.parts.task import Task


class Learner(Part):
    """The base of parts that propose classifiers, to be cross-validated, stacked and calibrated.

    trains_network: the learner is a backbone with a surrogate, and proposes nothing.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> class Tree(l2d.Learner):
    ...     def candidates(self, task, cases):
    ...         return {"tree": [DecisionTreeClassifier(max_depth=depth) for depth in (2, 4, 8)]}
    """

    kind = "learner"
    trains_network: bool = False

    def candidates(self, task: Task, cases: int) -> Mapping[str, Sequence[Any]]:
        """Families of unfitted scikit-learn classifiers, by name, for so many training cases.

        Order a family from simple to flexible: its search ends once one does no better than the
        one before. Each must take `sample_weight`, give `predict_proba` and convert with skl2onnx.
        """
        raise NotImplementedError(f"{type(self).__name__} must define candidates")
