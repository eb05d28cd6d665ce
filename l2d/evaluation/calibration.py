"""How far the probabilities that rules see can be believed."""

from typing import Any

import numpy as np

from l2d.data.heldout import HeldOut
from l2d.parts.queue import Queue

BINS = 15


def calibration_figures(queue: Queue, held: HeldOut) -> dict[str, Any]:
    """Calibration error, Brier score and reliability bins of the probabilities that rules see."""
    figures: dict[str, Any] = dict.fromkeys(
        ("class_ece", "class_brier", "expert_ece", "expert_brier", "expert_probs_above_one")
    )
    figures["reliability"] = {"class": [], "expert": []}
    rows, labels, answers = np.arange(len(queue)), held.feedback.labels, held.feedback.said
    if queue.class_probs is not None:
        probs, said = queue.class_probs, queue.prediction
        bins = reliability(probs[rows, said], said == labels, queue.weights)
        squares = (probs**2).sum(1) - 2 * probs[rows, labels] + 1
        figures["class_brier"] = float(np.average(squares, weights=queue.weights))
        figures["class_ece"], figures["reliability"]["class"] = _ece(bins), bins
    case, expert = np.nonzero(answers >= 0)
    if queue.expert_probs is not None and len(case):
        q, weights = queue.expert_probs[case, expert].clip(0, 1), queue.weights[case]
        right = answers[case, expert] == labels[case]
        bins = reliability(q, right, weights)
        figures["expert_brier"] = float(np.average((q - right) ** 2, weights=weights))
        figures["expert_ece"], figures["reliability"]["expert"] = _ece(bins), bins
    if (learned := held.estimates.expert_probs) is not None and learned.size:
        figures["expert_probs_above_one"] = float((learned > 1).mean())
    return figures


def reliability(
    probs: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> list[dict[str, float]]:
    """For each of 15 equal bins that is not empty: its share, mean probability and accuracy."""
    bins = np.clip((probs * BINS).astype(int), 0, BINS - 1)
    mass, said, seen = (np.bincount(bins, weights * each, BINS) for each in (1, probs, right))
    return [
        {"share": m / float(mass.sum()), "confidence": p / m, "accuracy": r / m}
        for m, p, r in zip(mass.tolist(), said.tolist(), seen.tolist(), strict=True)
        if m > 0
    ]


def _ece(bins: list[dict[str, float]]) -> float:
    return sum(each["share"] * abs(each["confidence"] - each["accuracy"]) for each in bins)
