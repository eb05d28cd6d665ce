"""Whether combining answers with the model would do clearly better than the rule in use."""

import numpy as np

from l2d.data.heldout import HeldOut
from l2d.evaluation.forecast import Forecast
from l2d.policy.policy import Policy

_MOST_CASES = 10_000
_MOST_WORK = 1e9


def consulting_advice(
    policy: Policy, forecast: Forecast, test: HeldOut, by_cost: bool
) -> str | None:
    queue, rule = forecast.queue, policy.rule
    if rule.combines or rule.promise or queue.class_probs is None or not queue.available.any():
        return None
    work = min(len(queue), _MOST_CASES) * queue.n_experts * queue.n_classes**3
    if queue.by_outcome or work > _MOST_WORK:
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
