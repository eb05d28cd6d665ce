"""The running policy on the test cases, case by case."""

import numpy as np

from l2d.data.heldout import HeldOut
from l2d.evaluation.outcome import played
from l2d.inference.columns import Columns, queue_columns, with_ids
from l2d.policy.policy import Policy


def case_rows(policy: Policy, test: HeldOut, id_name: str | None) -> Columns:
    """For each test case with a truth: its row of the queue, and what came of it.

    That is empty where the case goes to someone whose answer the log lacks.
    """
    test = test.with_team(policy.task.n_experts)
    routed, feedback = policy.route(test.cases, test.estimates), test.feedback
    outcome = played(policy, test, routed)
    classes = np.array(policy.task.classes or ["", ""], object)
    weights = feedback.weights(outcome.weights)
    columns = queue_columns(policy, routed) | {
        "label": classes[outcome.labels],
        "final": classes[outcome.said],
        "right": outcome.right,
        "model_right": outcome.model_right,
        "asks": outcome.asked.sum(1),
        "cost": outcome.cost,
        "weight": outcome.weights if weights is None else weights,
    }
    if outcome.queue.bills.any():
        columns["spend"] = outcome.spent
    if (unknown := (outcome.asked & ~feedback.asked).any(1)).any():
        columns["final"][unknown] = ""
        columns |= {name: np.where(unknown, np.nan, columns[name]) for name in ("right", "cost")}
    if policy.task.by_outcome:  # Then no answer names a class.
        absent = ["final"] if policy.task.has_model else ["final", "label", "model_right"]
        columns = {name: values for name, values in columns.items() if name not in absent}
    columns = with_ids(columns, test.cases, id_name)
    return {name: values[feedback.labels >= 0] for name, values in columns.items()}
