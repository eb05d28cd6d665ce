"""What decisions come to, once the labels and the answers are known."""

import numpy as np

from l2d.parts.queue import Decisions, Queue


def final_answers(decisions: Decisions, said: np.ndarray) -> np.ndarray:
    """For each case, the answer of its expert in N×J `said`, or the model's label."""
    deferred, final = np.flatnonzero(decisions.expert >= 0), decisions.prediction.copy()
    final[deferred] = said[deferred, decisions.expert[deferred]]
    return final


def error_costs(queue: Queue, labels: np.ndarray, said: np.ndarray) -> np.ndarray:
    return (labels != said).astype(float) if queue.costs is None else queue.costs[labels, said]


def prices_paid(queue: Queue, expert: np.ndarray, rule_price: float) -> np.ndarray:
    """For each case, the price of its expert and the rule's own, or 0 where it is kept."""
    return np.append(queue.prices + rule_price, 0)[expert]
