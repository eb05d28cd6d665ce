"""Support (overlap): the share of a policy's cases that a log can test, and the rest in words."""

import math
from dataclasses import dataclass

import numpy as np

from l2d.core.errors import listing
from l2d.core.parts.task import Task
from l2d.data.propensities import LEAST_PROPENSITY
from l2d.data.segments import Bound, Segment
from l2d.evaluation.doubly_robust import DoublyRobust, PolicyValue
from l2d.evaluation.traits import Traits

_WORTH_SAYING = 0.03
_MOST_NAMED = 3
# The answers that must test a policy which defers that share, whatever the propensities promise.
_FEWEST_ANSWERS, _SIZEABLE = 10, 0.05
COLLECT = "To collect those, run l2d predict --explore 0.1 --audit 0.1."
AUDIT = "fill in the file of l2d audit RUN --count N --out FILE, and train with --truths FILE."
_EXPLORE = "l2d predict --explore 0.1, and train on those queues with --asked-prob asked_prob"
_SECOND = "To collect those, have a second expert answer a random part of the reviewed cases."
_AUDIT = "l2d predict --audit 0.1, and train on those queues with --audit-prob audit_prob"


@dataclass(frozen=True)
class Support:
    """The share of deferred cases whose review the log can test, and of all cases whose truth.

    gaps: the others, in words.
    advice: how to collect what is missing.
    """

    reviewed: float
    audited: float
    gaps: list[str]
    advice: list[str]


def support_of(estimator: DoublyRobust, value: PolicyValue, task: Task) -> Support:
    deferred = estimator.share(value.deferred)
    reviewed = 1 - estimator.share(value.untested > 0) / deferred if deferred else 1.0
    audited = 1 - estimator.share(estimator.no_truth)
    gaps, advice = [], []
    if 1 - reviewed >= _WORTH_SAYING:
        first = _unreviewed(estimator, value, task)
        gaps += first or ["too few cases got a second opinion"]
        advice.append(f"To collect such reviews, run {_EXPLORE}." if first else _SECOND)
    sent = (value.asks > 0) & (estimator.propensities > 0)
    answered = int((sent & estimator.held.feedback.asked).any(1).sum())
    if deferred >= _SIZEABLE and answered < (enough := min(_FEWEST_ANSWERS, sent.any(1).sum() / 2)):
        reviewed *= answered / enough
        few = f"only {answered}" if answered else "none"
        gaps.append(f"{few} of the test cases that it would defer have their expert's answer")
        advice = advice or [COLLECT]
    if 1 - audited >= _WORTH_SAYING:
        gaps += _unaudited(estimator)
        advice.append(f"To collect such truths, run {_AUDIT}.")
    return Support(reviewed, audited, gaps, advice)


def _unreviewed(estimator: DoublyRobust, value: PolicyValue, task: Task) -> list[str]:
    asked, untested = estimator.held.feedback.asked, value.asks * (estimator.propensities == 0) > 0
    describer, least = _Describer(estimator), _WORTH_SAYING * untested.sum()
    reviewed = estimator.held.feedback.reviewed
    gaps, named = describer.blind_spots(reviewed, untested.sum(1) > 0, "reviewed")
    untested &= ~named[:, None]
    strangers = []
    for expert in np.argsort(-untested.sum(0), kind="stable"):
        if untested[:, expert].sum() <= least:
            break
        name = task.experts[expert]
        own, _ = describer.blind_spots(asked[:, expert], untested[:, expert], f"sent to {name}")
        if own and asked[:, expert].mean() >= LEAST_PROPENSITY:
            gaps += own
        else:
            strangers.append(name)
    if strangers:
        who = listing(strangers, 5)
        gaps.append(f"{who} answered too few cases like those that they would get")
    return gaps[:_MOST_NAMED]


def _unaudited(estimator: DoublyRobust) -> list[str]:
    feedback = estimator.held.feedback
    known = feedback.labels >= 0
    if feedback.source != "given":
        gaps, _ = _Describer(estimator).blind_spots(known, estimator.no_truth, "reviewed")
        return gaps or ["some kinds of case hardly ever got an answer"]
    if not known[~feedback.reviewed].any():
        return ["the truth is known only for cases that were reviewed"]
    gaps, _ = _Describer(estimator).blind_spots(known, estimator.no_truth, "audited")
    return gaps or ["some kinds of case hardly ever got a truth"]


class _Describer:
    """Finds where in the test cases something hardly ever happened."""

    def __init__(self, estimator: DoublyRobust) -> None:
        eta = estimator.queue.class_probs
        more = {} if eta is None else {"the model's confidence": eta.max(1)}
        self._traits = Traits(estimator.held.cases, more)

    def blind_spots(
        self, happened: np.ndarray, wanted: np.ndarray, verb: str
    ) -> tuple[list[str], np.ndarray]:
        """Such segments with `wanted` cases, in words and largest first, and a mask of them."""
        traits, spots, named = self._traits, [], np.zeros(len(wanted), bool)
        for segment in traits.segmenter.search(np.arange(len(happened)), happened, depth=2):
            inside = traits.members(segment)
            size, rare = (inside & wanted).sum(), happened[inside].mean() < LEAST_PROPENSITY
            if segment and rare and size > _WORTH_SAYING * wanted.sum():
                exact = self._to_the_edge(segment, happened)
                often = "hardly ever" if happened[traits.members(exact)].any() else "never"
                spots.append((size, f"cases with {traits.in_words(exact)} were {often} {verb}"))
                named |= inside
        return [words for _, words in sorted(spots, reverse=True)], named

    def _to_the_edge(self, segment: Segment, happened: np.ndarray) -> Segment:
        """The segment, widened from a bin's edge to the nearest case where it happened."""
        traits, outer, last = self._traits, segment[:-1], segment[-1]
        values = traits.inputs[:, last.column]
        seen = values[happened & traits.members(outer)]
        edge = float(seen.max() if last.above else seen.min())
        low, high = sorted([edge, last.value])
        between = np.mean((low < values) & (values <= high))
        if not traits.is_number(last) or math.isinf(edge) or between > 0.05:
            return segment
        edge = _rounded(edge, up=last.above)
        edge = edge if last.above else math.nextafter(edge, -math.inf)
        return (*outer, Bound(last.column, edge, last.above))


def _rounded(value: float, up: bool) -> float:
    """To two significant digits."""
    step = 10.0 ** (math.floor(math.log10(abs(value))) - 1) if value else 1.0
    return (math.ceil if up else math.floor)(round(value / step, 9)) * step
