"""From a model's estimates to the probabilities that a rule goes by."""

from dataclasses import replace

import numpy as np

from l2d.core.parts import skill
from l2d.core.parts.annotators import AnnotatorModel, logit, sigmoid
from l2d.core.parts.skill import normalised
from l2d.data.estimates import Estimates
from l2d.data.heldout import Evidence
from l2d.models.scaling import ClassScaling, ExpertScaling


class Beliefs:
    """η and q, scaled on the validation cases if `calibrate` is set.

    `skill` is where q comes from: `learned`, `behaviour` or `estimated`. It is None with no η.
    """

    def __init__(self, evidence: Evidence, calibrate: bool) -> None:
        self.skill: str | None = None
        self._counted, self._fitted = _annotator_models(evidence)
        self.class_scaling = self.expert_scaling = None
        if calibrate:
            held = evidence.validation.labelled()
            if (eta := held.estimates.class_probs) is not None:
                labels, weights = held.feedback.labels, held.cases.weights
                self.class_scaling = ClassScaling.fit(eta, labels, weights)
            if (q := held.estimates.expert_probs) is not None:
                self.expert_scaling = ExpertScaling.fit(q, held)

    @property
    def annotators(self) -> AnnotatorModel:
        """The annotator model that goes with the source of q."""
        return self._counted if self.skill == "estimated" else self._fitted

    def class_probs(self, estimates: Estimates) -> np.ndarray | None:
        eta = estimates.class_probs
        return self.class_scaling(eta) if eta is not None and self.class_scaling else eta

    def shifts(self, estimates: Estimates) -> np.ndarray | None:
        if estimates.shifts is None or self.skill == "estimated":
            return None
        # Of those who joined later, nothing is known by the inputs.
        newcomers = len(self.annotators.accuracy) - estimates.shifts.shape[1]
        return np.pad(estimates.shifts, ((0, 0), (0, newcomers))) if newcomers else estimates.shifts

    def expert_probs(
        self, eta: np.ndarray | None, estimates: Estimates, shifts: np.ndarray | None
    ) -> np.ndarray | None:
        q = estimates.expert_probs
        if q is not None and self.expert_scaling:
            q = self.expert_scaling(q)
        if eta is None:
            return q
        modelled = self.annotators.expert_probs(normalised(eta), shifts)
        if q is None or self.skill != "learned":
            return modelled
        # Those who joined later have no score of the network's.
        return q if q.shape == modelled.shape else np.hstack([q, modelled[:, q.shape[1] :]])


def _annotator_models(evidence: Evidence) -> tuple[AnnotatorModel, AnnotatorModel]:
    """The experts as their counts show them, and as they were fitted with the inputs."""
    counted, fitted = AnnotatorModel.from_counts(evidence.counts), evidence.annotators
    right, asked = np.einsum("jkk->j", evidence.counts[:, :, :-1]), evidence.counts.sum((1, 2))
    known = np.arange(len(asked)) < (
        len(fitted.accuracy) if fitted else np.where(asked > 0, np.inf, 0)
    )
    known[list(evidence.recounted)] = False

    def wary_of_newcomers(model: AnnotatorModel) -> AnnotatorModel:
        lowered = sigmoid(logit(model.accuracy) - skill.luck(right, asked)[:, None])
        return replace(model, accuracy=np.where(known[:, None], model.accuracy, lowered))

    if fitted is None:
        return (wary_of_newcomers(counted),) * 2
    fitted = wary_of_newcomers(fitted.joined_by(counted, known))
    counted = wary_of_newcomers(counted)
    return replace(fitted, accuracy=counted.accuracy, hardness=counted.hardness), fitted
