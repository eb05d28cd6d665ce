"""How much of a policy a log can speak for, and in words, the cases for which it cannot."""

import math
from dataclasses import dataclass

import numpy as np

from l2d.base.errors import listing
from l2d.data.segments import Bound, Segment, Segmenter, members
from l2d.evaluation.chances import LEAST_CHANCE
from l2d.evaluation.worth import Appraiser, Worth
from l2d.parts.task import Task

_WORTH_SAYING = 0.03
_MOST_NAMED = 3
_EXPLORE = "l2d predict --explore 0.1, and train on those queues with --asked-prob asked_prob"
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


def support_of(appraiser: Appraiser, worth: Worth, task: Task) -> Support:
    deferred = appraiser.share(worth.asks.sum(1) > 0)
    reviewed = 1 - appraiser.share(worth.untested > 0) / deferred if deferred else 1.0
    audited = 1 - appraiser.share(appraiser.no_truth)
    gaps, advice = [], []
    if 1 - reviewed >= _WORTH_SAYING:
        gaps += _unreviewed(appraiser, worth, task)
        advice.append(f"To collect such reviews, run {_EXPLORE}.")
    if 1 - audited >= _WORTH_SAYING:
        gaps += _unaudited(appraiser)
        advice.append(f"To collect such truths, run {_AUDIT}.")
    return Support(reviewed, audited, gaps, advice)


def _unreviewed(appraiser: Appraiser, worth: Worth, task: Task) -> list[str]:
    asked, untested = appraiser.held.feedback.asked, worth.asks * (appraiser.chances == 0) > 0
    describer, least = _Describer(appraiser), _WORTH_SAYING * untested.sum()
    gaps, named = describer.blind_spots(
        appraiser.held.feedback.reviewed, untested.sum(1) > 0, "reviewed"
    )
    untested &= ~named[:, None]
    strangers = []
    for expert in np.argsort(-untested.sum(0), kind="stable"):
        if untested[:, expert].sum() <= least:
            break
        name = task.experts[expert]
        own, _ = describer.blind_spots(asked[:, expert], untested[:, expert], f"sent to {name}")
        if own and asked[:, expert].mean() >= LEAST_CHANCE:
            gaps += own
        else:
            strangers.append(name)
    if strangers:
        gaps.append(
            f"{listing(strangers, 5)} answered too few cases like those that they would get"
        )
    return gaps[:_MOST_NAMED]


def _unaudited(appraiser: Appraiser) -> list[str]:
    feedback = appraiser.held.feedback
    known = feedback.labels >= 0
    if not known[~feedback.reviewed].any():
        return ["the truth is known only for cases that were reviewed"]
    gaps, _ = _Describer(appraiser).blind_spots(known, appraiser.no_truth, "audited")
    return gaps or ["some kinds of case hardly ever got a truth"]


class _Describer:
    """Finds segments of the test cases in the user's own columns, and puts them in words."""

    def __init__(self, appraiser: Appraiser) -> None:
        cases, queue = appraiser.held.cases, appraiser.queue
        # Each column's name, and the value that it stands for if it is one of a category's.
        self._names: list[tuple[str, str | None]] = []
        columns = []
        for name, values in sorted(cases.numbers.items()):
            self._names.append((name, None))
            columns.append(np.where(np.isnan(values), -np.inf, values))
        for name, column in cases.groups.items():
            if name not in cases.numbers:
                self._names += [(name, value or "empty") for value in column.names]
                columns += [column.codes == code for code in range(len(column.names))]
        if queue.class_probs is not None:
            self._names.append(("the model's confidence", None))
            columns.append(queue.class_probs.max(1))
        self._inputs = np.column_stack([np.empty((len(cases), 0)), *columns])
        self._segmenter = Segmenter(self._inputs)

    def blind_spots(
        self, happened: np.ndarray, wanted: np.ndarray, verb: str
    ) -> tuple[list[str], np.ndarray]:
        """Segments that hold `wanted` cases and in which something hardly ever `happened`."""
        spots, named = [], np.zeros(len(wanted), bool)
        for segment in self._segmenter.search(np.arange(len(happened)), happened, depth=2):
            inside = members(segment, self._inputs)
            rare = happened[inside].mean() < LEAST_CHANCE
            if segment and rare and (inside & wanted).sum() > _WORTH_SAYING * wanted.sum():
                words, never = self._in_words(segment, happened)
                often = "never" if never else "hardly ever"
                spots.append(((inside & wanted).sum(), f"cases with {words} were {often} {verb}"))
                named |= inside
        return [words for _, words in sorted(spots, reverse=True)], named

    def _in_words(self, segment: Segment, happened: np.ndarray) -> tuple[str, bool]:
        """And whether nothing at all happened in the segment as the words have it."""
        last, outer = segment[-1], segment[:-1]
        if self._names[last.column][1] is None:
            # Bins are coarse. The true edge is the nearest case to which it did happen.
            seen = self._inputs[happened & members(outer, self._inputs), last.column]
            edge = seen.max() if last.above else seen.min()
            between = (self._inputs[:, last.column] > min(edge, last.value)) & (
                self._inputs[:, last.column] <= max(edge, last.value)
            )
            if np.isfinite(edge) and between.mean() < 0.05:
                last = Bound(last.column, _rounded(float(edge), up=last.above), last.above)
        tighter = [b for b in outer if (b.column, b.above) != (last.column, last.above)]
        strictly = Bound(last.column, last.value - 1e-9 * (not last.above), last.above)
        inside = members(
            (*outer, strictly if self._names[last.column][1] is None else last), self._inputs
        )
        return " and ".join(map(self._bound, (*tighter, last))), not happened[inside].any()

    def _bound(self, bound: Bound) -> str:
        name, value = self._names[bound.column]
        if value is not None:
            return f"{name} {value}" if bound.above else f"{name} other than {value}"
        if math.isinf(bound.value):
            return f"{name} filled in" if bound.above else f"{name} empty"
        return f"{name} {'over' if bound.above else 'under'} {bound.value:,.6g}"


def _rounded(value: float, up: bool) -> float:
    """To two significant digits."""
    step = 10.0 ** (math.floor(math.log10(abs(value))) - 1) if value else 1.0
    return (math.ceil if up else math.floor)(round(value / step, 9)) * step
