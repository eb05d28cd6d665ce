"""The summary's notes: what a log with missing answers cannot show, and a rule that does better."""

from statistics import NormalDist

import numpy as np

from l2d.core.parts.queue import Queue
from l2d.data.heldout import HeldOut
from l2d.evaluation.forecast import Forecast
from l2d.policy.policy import Policy

_FALSE_ALARMS = 0.001
_LEAST_EXPECTED = 10


def routing_notes(answers: np.ndarray) -> list[str]:
    """How far missing answers limited the routing that was tested."""
    count, n_experts = (answers >= 0).sum(1), answers.shape[1]
    notes = []
    if n_experts > 1 and count.max() == 1:
        notes.append(
            "No test case has more than one answer, so the replay tests whether to defer, "
            "and to whom is not tested."
        )
    elif n_experts > 1 and count.max() > 1 and (count[count > 0] < n_experts).any():
        notes.append(
            "In the replay each test case could go only to those who answered it: on average "
            f"{count.mean():.1f} of the {n_experts:,} experts."
        )
    if n_experts and (unanswered := int((count == 0).sum())):
        notes.append(
            f"{unanswered:,} of the {len(count):,} test cases have no answer, "
            "so in the replay the model had to keep them."
        )
    return notes


def selection_warning(queue: Queue, held: HeldOut) -> str | None:
    """Whether being asked goes with the model's confidence, the class or a stored column.

    Each expert, and the team as a whole, is compared with each value of each of those by a
    z-test of proportions, Bonferroni-corrected to one false alarm in a thousand runs.
    """
    asked = held.feedback.asked
    if asked.all():
        return None
    asked = np.column_stack([asked, asked.any(1)])
    n, width = asked.shape
    case, expert = np.nonzero(asked)
    edges = np.quantile(queue.confidence, [0.2, 0.5, 0.8])
    traits = {
        "the model's confidence": np.searchsorted(edges, queue.confidence),
        "the true class": held.feedback.labels,
        **{f"the column {name!r}": column.codes for name, column in held.cases.groups.items()},
    }
    rate, largest, tests = asked.mean(0), {}, 0
    for name, codes in traits.items():
        size = np.bincount(codes)[:, None]
        cell = codes[case].astype(np.int64) * width + expert
        seen = np.bincount(cell, minlength=size.size * width).reshape(-1, width)
        variance = size * rate * (1 - rate) * (1 - size / n)
        usable = variance >= _LEAST_EXPECTED / 2
        tests += int(usable.sum())
        deviation = np.abs(seen - size * rate) - 0.5
        # Bernstein's correction keeps the tail valid where the expected count is small.
        z = deviation[usable] / np.sqrt(variance[usable] + np.maximum(deviation[usable], 0) / 3)
        largest[name] = z.max(initial=0)
    trait = max(largest, key=largest.__getitem__)
    if not tests or largest[trait] < -NormalDist().inv_cdf(_FALSE_ALARMS / tests / 2):
        return None
    return (
        f"Who was asked depends on {trait}, as in a log of escalations. The forecast corrects for "
        "what the columns show of that, and cannot for what they do not. Random reviews would "
        "settle it: l2d predict --explore 0.1."
    )


_MOST_CASES = 10_000
_MOST_WORK = 1e9


def consulting_advice(
    policy: Policy, forecast: Forecast, test: HeldOut, by_cost: bool
) -> str | None:
    queue, rule = forecast.queue, policy.rule
    if rule.combines or rule.promise or queue.class_probs is None or not queue.available.any():
        return None
    if np.isfinite(rule.room(queue)[1]):  # It would gain by leaving the budget.
        return None
    work = min(len(queue), _MOST_CASES) * queue.n_experts * queue.n_classes**3
    if queue.by_outcome or forecast.source != "given" or work > _MOST_WORK:
        return None
    if len(queue) > _MOST_CASES and np.isinf(queue.capacities[queue.available.any(0)]).all():
        sample = np.arange(0, len(queue), 1 + len(queue) // _MOST_CASES)
        forecast = Forecast(policy, test.take(sample))
    theirs, gain = forecast.against(policy.baseline("consult"), by_cost)
    if gain.interval is None or gain.interval[0] <= 0:
        return None
    better = f"gain {100 * gain.value:.1f} points of accuracy"
    if by_cost:
        better = f"save {gain.value:.4f} a case"
    spec = f"consult:{rule.price:g}" if rule.price else "consult"
    return (
        f"--rule {spec}, which weighs each answer with the model's opinion, would {better}, with "
        f"{theirs['deferred']:.1%} of the cases deferred."
    )
