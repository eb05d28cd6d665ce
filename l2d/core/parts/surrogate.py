"""The contract of a loss."""

from typing import Any

import torch
from torch import Tensor, nn

from l2d.core.errors import InputError
from l2d.core.parts.base import Part
from l2d.core.parts.step import Step
from l2d.core.parts.task import Task


class Surrogate(Part, nn.Module):
    """The base of losses over K class scores and then J expert scores. Only `forward` is required.

    Set a capability to True, on the class or the instance, where the loss has it.

    gives_class_probs, gives_expert_probs: it defines `class_probs`, or `expert_probs`.
    takes_missing_answers: an answer of −1 drops that expert from the case's loss.
    uses_step: `forward` takes an `l2d.Step` as a fourth argument.
    reads_records: `rescore` scores experts by their past answers, even those who join later.
    ranks_experts: the scores put all experts in order of worth. Set it to False where they single
        out only the best, so that a rule that asks several does not go by them.

    >>> class Softmax(l2d.Surrogate):
    ...     def forward(self, scores, labels, answers):
    ...         logs, right = scores.log_softmax(1), answers == labels[:, None]
    ...         experts = (right * logs[:, -answers.shape[1] :]).sum(1)
    ...         return -logs.gather(1, labels[:, None])[:, 0] - experts
    """

    kind = "surrogate"
    gives_class_probs: bool = False
    gives_expert_probs: bool = False
    takes_missing_answers: bool = False
    uses_step: bool = False
    reads_records: bool = False
    ranks_experts: bool = True

    def __call__(
        self, scores: Tensor, labels: Tensor, answers: Tensor, step: Step | None = None
    ) -> Tensor:
        shapes = [tuple(each.shape) for each in (scores, labels, answers)]
        if list(map(len, shapes)) != [2, 1, 2] or answers.dtype == torch.bool:
            raise InputError(
                f"A surrogate takes N×(K+J) scores, N labels and N×J answers, and got {shapes}. "
                "Answers are the classes that the experts said, with -1 for none."
            )
        k = scores.shape[1] - answers.shape[1]
        # Values are checked only where reading them makes no device wait.
        readable = labels.is_cpu and len(labels) and not torch.compiler.is_compiling()
        if k < 2 or (readable and labels.max() >= k):
            raise InputError(
                f"{scores.shape[1]} scores for {answers.shape[1]} experts leave {k} classes: too "
                "few for these labels. Give the network K + J outputs, and count classes from 0."
            )
        if not self.uses_step:
            return super().__call__(scores, labels, answers)
        step = step or Step.alone(scores, answers.shape[1])
        return super().__call__(scores, labels, answers, step)

    def prepare(self, task: Task, n_features: int) -> None:
        """Make parameters whose sizes follow the task or the features. Called once, before any
        weights are trained or loaded, on a loss with `uses_step` or `reads_records`."""

    def forward(
        self, scores: Tensor, labels: Tensor, answers: Tensor, *args: Any, **kwargs: Any
    ) -> Tensor:
        """N losses from N×(K+J) scores, N labels and N×J answers.

        Define it with those three alone, or under `uses_step` with `step` as a fourth.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def rescore(self, scores: Tensor, features: Tensor, records: Tensor) -> Tensor:
        """N×(K+R) scores for a team of R, from the backbone's N×(K+J) and its N×D features.

        `records` is R×K×K: each expert's answers, counted by true and by said class. The first J
        experts are those of training.
        """
        raise NotImplementedError(f"{type(self).__name__} must define rescore")

    def decision_values(self, scores: Tensor, task: Task) -> Tensor:
        """The N×(K+J) values that the `argmax` rule compares."""
        return scores

    def class_probs(self, scores: Tensor, task: Task) -> Tensor:
        """N×K estimates of η, the probability of each class. A row need not sum to 1."""
        raise NotImplementedError(f"{type(self).__name__} gives no class probabilities")

    def expert_probs(self, scores: Tensor, task: Task) -> Tensor:
        """N×J estimates of q, the probability that each expert is right."""
        raise NotImplementedError(f"{type(self).__name__} gives no expert probabilities")

    def class_scores(self, probs: Tensor, task: Task) -> Tensor:
        """The N×K scores that stand for a given classifier's probabilities, which lie in (0, 1)."""
        return probs.log()
