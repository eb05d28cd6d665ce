"""The replay, case by case."""

import numpy as np

from l2d.data.heldout import HeldOut
from l2d.evaluation.outcome import replay
from l2d.inference.columns import Columns, queue_columns, with_ids
from l2d.policy.policy import Policy
from l2d.policy.routed import Routed


def case_rows(policy: Policy, test: HeldOut, id_name: str | None) -> Columns:
    """For each test case with a truth: its row of the queue, and what came of it."""
    outcome = replay(policy, test)
    classes = np.array(policy.task.classes or ["", ""], object)
    columns = queue_columns(policy, Routed(outcome.queue, outcome.decisions)) | {
        "label": classes[outcome.labels],
        "final": classes[outcome.said],
        "right": outcome.right,
        "model_right": outcome.model_right,
        "asks": outcome.asked.sum(1),
        "cost": outcome.cost,
        "weight": outcome.weights,
    }
    if policy.task.by_outcome:  # Then no answer names a class.
        unknown = ["final"] if policy.task.has_model else ["final", "label", "model_right"]
        columns = {name: values for name, values in columns.items() if name not in unknown}
    if outcome.queue.bills.any():
        columns["spend"] = outcome.spent
    return with_ids(columns, outcome.held.cases, id_name)
