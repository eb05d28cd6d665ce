"""A log with no truth and one answer for each case: how much the model can take over, and how
often it then says what the team would. That ranks nobody, and is no accuracy."""

import numpy as np

from l2d.core.files import Json
from l2d.core.phrases import percent
from l2d.data.heldout import HeldOut
from l2d.evaluation.intervals import interval
from l2d.policy.policy import Policy

_DISAGREEMENTS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
_SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)
_JUDGING = ("accuracy", "cost", "accuracy_on_deferred", "predicted", "delivered")
_OF_THE_MODEL = ("model", "constant", "threshold")
_COLLECT = (
    "The team may be wrong where the model agrees with it, and this log cannot show who is right, "
    "or whether deferring pays. To find out, have a second person answer a few hundred of the "
    "cases, or fill in the file of l2d audit RUN --count 300 --out FILE and train with --truths."
)


def as_agreement(summary: Json, policy: Policy, test: HeldOut) -> Json:
    """The summary with its verdict on agreement, and without whatever would judge a reviewer."""
    own, levels = _taken_over(policy, test), []
    if (calibration := policy.evidence.calibration) and calibration.feedback.source == "agreement":
        for error in _DISAGREEMENTS:
            found = _taken_over(policy.baseline(f"guarantee:{error}"), test)
            levels.append({"guaranteed": 1 - error, **found})
    verdict = "Under this rule the model can take over none of the cases."
    if own["agreement"] is not None:
        verdict = (
            f"The model can take over {percent(own['coverage'])} of the cases, and agrees with "
            f"the team on {percent(own['agreement'])} of those."
        )
    forecast, unjudged = summary["forecast"], dict.fromkeys(_JUDGING)

    def blank(experts: Json) -> Json:
        return {n: {k: unjudged.get(k, v) for k, v in each.items()} for n, each in experts.items()}

    notes = [*forecast["notes"], _COLLECT]
    baselines = {
        name: each for name, each in forecast["baselines"].items() if name in _OF_THE_MODEL
    }
    return summary | {
        "helped": None,
        "verdict": verdict,
        "agreement": own | {"levels": levels, "curve": _curve(policy, test)},
        "forecast": forecast
        | {"experts": blank(forecast["experts"]), "baselines": baselines, "notes": notes},
        "experts": blank(summary["experts"]),
        "baselines": summary["baselines"] | {"people": None, "best_expert": None},
        "notes": notes,
        **dict.fromkeys(("behaviour", "staffing", "frontier", "alone", "parity")),
    }


def _curve(policy: Policy, test: HeldOut) -> list[Json]:
    """The agreement on each share of the cases that the model is surest of. It promises nothing."""
    held = test.labelled()
    queue = policy.route(held.cases, held.estimates).queue
    order = np.argsort(-queue.confidence, kind="stable")
    weights = queue.weights[order]
    agreement = (
        weights * (queue.prediction == held.feedback.labels)[order]
    ).cumsum() / weights.cumsum()
    ends = np.searchsorted(weights.cumsum(), np.multiply(_SHARES, weights.cumsum()[-1]))
    return [
        {"coverage": s, "agreement": float(agreement[i])}
        for s, i in zip(_SHARES, ends, strict=True)
    ]


def _taken_over(policy: Policy, test: HeldOut) -> Json:
    """The share of the cases that the model keeps, and its agreement with the team on those."""
    routed = policy.route(test.cases, test.estimates)
    queue, kept, labels = routed.queue, routed.decisions.expert < 0, test.feedback.labels
    found: Json = {"coverage": float(np.average(kept, weights=queue.weights))}
    if not (kept := kept & (labels >= 0)).any():
        return found | {"agreement": None, "interval": None}
    agrees = (routed.decisions.prediction == labels)[kept].astype(float)
    weights = test.feedback.weights(queue.weights)
    assert weights is not None
    ends = interval(agrees, weights[kept], queue.units[kept], 0, 1)
    share = float(np.average(agrees, weights=weights[kept]))
    return found | {"agreement": share, "interval": ends and np.clip(ends, 0, 1).tolist()}
