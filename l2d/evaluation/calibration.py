"""How far the probabilities that rules see can be believed."""

from typing import Any

import numpy as np

from l2d.core.parts import skill
from l2d.core.parts.queue import Queue
from l2d.data.heldout import HeldOut

BINS = 15


def calibration_metrics(queue: Queue, held: HeldOut) -> dict[str, Any]:
    """Calibration error, Brier score and reliability bins.

    `expert_` is of the q that the rule saw, whichever that was. `learned_expert_` is of the loss's
    own q as the network gave it, and `estimated_expert_` of the skill estimates.
    """
    sources = ("class", "expert", "learned_expert", "estimated_expert")
    names = [f"{source}_{metric}" for source in sources for metric in ("ece", "brier")]
    metrics: dict[str, Any] = dict.fromkeys([*names, "expert_probs_above_one"])
    metrics["reliability"] = {"class": [], "expert": []}
    rows, labels, answers = np.arange(len(queue)), held.feedback.labels, held.feedback.said
    if queue.class_probs is not None and queue.keeps:
        probs, said = queue.class_probs, queue.prediction
        bins = reliability(probs[rows, said], said == labels, queue.weights)
        squares = (probs**2).sum(1) - 2 * probs[rows, labels] + 1
        metrics["class_brier"] = float(np.average(squares, weights=queue.weights))
        metrics["class_ece"], metrics["reliability"]["class"] = _ece(bins), bins
    learned, estimated = held.estimates.expert_probs, None
    if queue.class_probs is not None:
        estimated = skill.normalised(queue.class_probs) @ skill.class_accuracy(queue.confusion).T
    for source, probs in zip(sources[1:], (queue.expert_probs, learned, estimated), strict=True):
        if probs is None or not (answered := answers[:, : probs.shape[1]] >= 0).any():
            continue
        case, expert = np.nonzero(answered)
        q, weights = probs[case, expert].clip(0, 1), queue.weights[case]
        right = answers[case, expert] == labels[case]
        metrics["reliability"][source] = bins = reliability(q, right, weights)
        metrics[f"{source}_brier"] = float(np.average((q - right) ** 2, weights=weights))
        metrics[f"{source}_ece"] = _ece(bins)
    if learned is not None and learned.size:
        metrics["expert_probs_above_one"] = float((learned > 1).mean())
    return metrics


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
