"""A rule's promise, held against the test cases."""

from dataclasses import dataclass

import numpy as np

from l2d.data.heldout import HeldOut
from l2d.evaluation.intervals import interval
from l2d.policy.policy import Policy


@dataclass(frozen=True)
class TestedPromise:
    """A guarantee, checked on the test cases. `error` is the rate on those that it covers."""

    promised: float
    error: float
    interval: list[float] | None
    cases: int
    refuted: bool
    by_agreement: bool = False

    @property
    def sentence(self) -> str:
        wrong = "differ from the team's answer" if self.by_agreement else "are wrong"
        seen = f"{self.error:.1%} of the {self.cases:,} test cases that it covers {wrong}"
        if self.refuted:
            return (
                f"The guarantee is refuted: {seen}, against the {100 * self.promised:g}% promised. "
                "The test cases differ from the calibration cases, as after a drift. Do not rely "
                "on it; calibrate on recent cases."
            )
        if self.error > self.promised:
            return f"The guarantee is in doubt: {seen}, though that may be chance."
        return f"The guarantee held: {seen}."


def check_promise(policy: Policy, test: HeldOut) -> TestedPromise | None:
    """None where the rule promises nothing, or nothing that a test case can check."""
    if (promise := policy.rule.promise) is None or test.feedback.source == "inferred":
        return None
    held = test.labelled()
    routed = policy.route(held.cases, held.estimates)
    queue, prediction = routed.queue, routed.decisions.prediction
    covered = queue.confidence >= promise.threshold
    if promise.label is not None:
        covered &= prediction == promise.label
    if not covered.any():
        return None
    wrong, weights = (prediction != held.feedback.labels)[covered], queue.weights[covered]
    ends = interval(wrong.astype(float), weights, queue.units[covered], 1, 0)
    error, ends = float(np.average(wrong, weights=weights)), ends and np.clip(ends, 0, 1).tolist()
    refuted = ends is not None and ends[0] > promise.error
    by_agreement = test.feedback.source == "agreement"
    return TestedPromise(promise.error, error, ends, int(covered.sum()), refuted, by_agreement)
