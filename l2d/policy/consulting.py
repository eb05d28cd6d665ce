"""A rule that combines answers, played to the end: ask, hear, and decide again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from l2d.core.parts.queue import Decisions
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers, Feedback
from l2d.policy.policy import Policy
from l2d.policy.pricing import final_answers
from l2d.policy.routed import Routed

# From the step, counted from 0, and the cases and experts asked in it, to answers and confidences.
Hear = Callable[[int, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Consulted:
    """`steps` has, for each step, the expert whom each case went to, or −1.

    `trusted` is the expert whose answer is `final` as it stands, or −1.
    """

    steps: list[np.ndarray]
    asked: np.ndarray
    final: np.ndarray
    trusted: np.ndarray


def consult(
    policy: Policy, cases: Cases, estimates: Estimates, first: Routed, hear: Hear
) -> Consulted:
    """Go on from the `first` decisions. Nobody is asked twice about a case."""
    said = np.full(first.queue.available.shape, -1, np.int16)
    confidence, last = np.full(said.shape, np.nan), first
    steps: list[np.ndarray] = []
    while len(rows := np.flatnonzero(last.decisions.expert >= 0)):
        experts = last.decisions.expert[rows]
        said[rows, experts], confidence[rows, experts] = hear(len(steps), rows, experts)
        steps.append(last.decisions.expert)
        heard = Answers.from_dense(said, confidence)
        last = policy.route(cases, estimates, first.queue.available, heard=heard)
    trusted = last.queue.trusted if policy.task.by_outcome else np.full(len(said), -1)
    final = final_answers(Decisions(trusted, last.decisions.prediction), said)
    return Consulted(steps, said != -1, final, trusted)


def replies_of(feedback: Feedback, policy: Policy) -> np.ndarray:
    """What to `hear` of a log. The policy itself sees to it that no outcome reaches the rule."""
    return feedback.said if policy.task.by_outcome else feedback.legible
