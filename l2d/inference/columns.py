"""Decisions as the columns of a queue."""

import numpy as np

from l2d.core.progress import log
from l2d.data.cases import Cases
from l2d.data.names import key
from l2d.policy.policy import Policy
from l2d.policy.routed import Routed

Columns = dict[str, np.ndarray]

_THIN_RECORD = 30


def queue_columns(policy: Policy, routed: Routed) -> Columns:
    task, queue, decisions = policy.task, routed.queue, routed.decisions
    rows, deferred = np.arange(len(queue)), decisions.expert >= 0
    model = expert = np.full(len(rows), np.nan)
    prediction = np.array(task.classes or ["", ""], object)[decisions.prediction]
    if task.has_model and queue.class_probs is not None:
        belief = queue.class_probs
        if np.count_nonzero(answered := queue.answers >= 0):
            belief = np.where(answered.any(1, keepdims=True), queue.belief, belief)
        model = belief[rows, decisions.prediction]
    if queue.expert_probs is not None and not task.by_agreement:
        q = np.where(queue.available, np.minimum(np.maximum(queue.expert_probs, 0), 1), np.nan)
        best = np.fmax.reduce(q, 1, initial=np.nan)
        expert = np.where(deferred, q[rows, decisions.expert], best) if queue.n_experts else best
    team = np.array([*task.experts, ""], object)
    columns = {
        "deferred": deferred,
        "expert": team[decisions.expert],
        "prediction": prediction,
        "model_confidence": model.astype(float).round(6),
        "expert_confidence": expert.astype(float).round(6),
    }
    if routed.asked_prob is not None:
        columns["asked_prob"] = routed.asked_prob
    if routed.audit is not None:
        columns |= {"audit": routed.audit, "audit_prob": np.full(len(rows), policy.audit, float)}
    if routed.trusted is not None:  # An answer that names no class takes the label's place.
        prediction[routed.trusted >= 0] = ""
        columns["answered_by"] = team[routed.trusted]
    return columns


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
