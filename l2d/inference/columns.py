"""Decisions as the columns of a queue."""

import numpy as np

from l2d.core.progress import log
from l2d.data.cases import Cases
from l2d.data.names import key
from l2d.policy.policy import Policy, Routed

Columns = dict[str, np.ndarray]

_THIN_RECORD = 30


def queue_columns(policy: Policy, routed: Routed) -> Columns:
    task, queue, decisions = policy.task, routed.queue, routed.decisions
    rows, deferred = np.arange(len(queue)), decisions.expert >= 0
    model = expert = np.full(len(rows), np.nan)
    prediction = np.array(task.classes, object)[decisions.prediction]
    if not task.has_model:
        prediction[:] = ""
    elif queue.class_probs is not None:
        belief = queue.class_probs
        if np.count_nonzero(answered := queue.answers >= 0):
            belief = np.where(answered.any(1, keepdims=True), queue.belief, belief)
        model = belief[rows, decisions.prediction]
    if queue.expert_probs is not None:
        q = np.where(queue.available, np.minimum(np.maximum(queue.expert_probs, 0), 1), np.nan)
        best = np.fmax.reduce(q, 1, initial=np.nan)
        expert = np.where(deferred, q[rows, decisions.expert], best) if queue.n_experts else best
    return {
        "deferred": deferred,
        "expert": np.array([*task.experts, ""], object)[decisions.expert],
        "prediction": prediction,
        "model_confidence": model.astype(float).round(6),
        "expert_confidence": expert.astype(float).round(6),
    }


def trusted_columns(policy: Policy, routed: Routed) -> Columns:
    """Where answers name no class: whose answer stands so far, in place of the model's label."""
    trusted = routed.queue.trusted
    prediction = np.where(trusted >= 0, "", queue_columns(policy, routed)["prediction"])
    names = np.array([*policy.task.experts, ""], object)
    return {"prediction": prediction, "answered_by": names[trusted]}


def warn_of_thin_records(policy: Policy, routed: Routed) -> None:
    chosen = routed.decisions.expert[routed.decisions.expert >= 0]
    answers = policy.evidence.counts.sum((1, 2))
    load = np.bincount(chosen, minlength=len(answers))
    for j in np.flatnonzero((answers < _THIN_RECORD) & (load > max(len(chosen) / 4, 5))).tolist():
        log.warning(
            f"{policy.task.experts[j]} gets {load[j]:,} cases on a record of only {answers[j]:.0f} "
            "answers, which may be luck. A roster can limit that."
        )


def with_ids(columns: Columns, cases: Cases, id_name: str | None) -> Columns:
    """The cases' ids in front, or else their numbers among the cases that were loaded."""
    name = (id_name or "id") if cases.ids else "row"
    ids = cases.ids.values() if cases.ids else cases.rows + 1
    return {f"case {name}" if key(name) in columns else name: ids, **columns}
