"""What decisions come to, once the answers are known."""

import numpy as np

from l2d.core.parts.queue import Decisions, Queue
from l2d.data.feedback import NO_DECISION, Feedback


def as_classes(said: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """N×J answers, with the model's label wherever an expert left the case with the model."""
    return np.where(said == NO_DECISION, prediction[:, None].astype(said.dtype), said)


def final_answers(decisions: Decisions, said: np.ndarray) -> np.ndarray:
    """For each case, the answer of its expert in N×J `said`, or else the model's label."""
    deferred, final = np.flatnonzero(decisions.expert >= 0), decisions.prediction.copy()
    final[deferred] = said[deferred, decisions.expert[deferred]]
    return np.where(final == NO_DECISION, decisions.prediction, final)


def overruns(queue: Queue, feedback: Feedback) -> np.ndarray | float:
    """N×J, by how much each answer cost more than predicted, or 0 where the log does not say."""
    if feedback.answers.price is None:
        return 0.0
    return np.nan_to_num(feedback.paid - queue.bills) * queue.billed_later


def really_paid(
    queue: Queue, asks: np.ndarray, rule_price: float, overrun: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """For each case of N×J `asks`: the prices that count beside errors, and the money spent."""
    prices = queue.case_prices + rule_price
    if queue.spend is None:
        paid = (asks * (prices + overrun)).sum(1)
        return paid, paid
    return (asks * prices).sum(1), (asks * (queue.bills + overrun)).sum(1)
