"""Whether deferring pays, in plain words, or why the log cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass

from l2d.core.files import Json
from l2d.core.phrases import CANNOT_TELL, SPEND_MISSED, money
from l2d.data.propensities import is_complete
from l2d.evaluation.baselines import Baseline
from l2d.evaluation.contrast import Measured
from l2d.evaluation.forecast import Forecast
from l2d.evaluation.intervals import interval
from l2d.evaluation.support import AUDIT, COLLECT
from l2d.tables.suspects import UNTRUE_LABELS

# A verdict needs the log to speak for at least this share, of the reviews and of the truths.
_LEAST_SUPPORT = 0.8
_BASELINES = {
    "model": "the model alone",
    "people": "the people alone",
    "best_expert": "the best single expert",
    "threshold": "a tuned threshold on the model's confidence",
}
_WIDE = 0.3  # Of an interval for a gain in accuracy.
_SPEND_KEPT = 1.05
_WORDS = {
    False: {
        1: "is more accurate than",
        0: "cannot be told apart from",
        -1: "is less accurate than",
    },
    True: {1: "costs less than", 0: "cannot be told apart from", -1: "costs more than"},
}
_SEEMS = {True: "seems to pay", None: "makes no clear difference", False: "seems not to pay"}
_AGAINST_THE_MIX = {
    True: "Routing helped. It beats the best random mix of the experts at the same spend.",
    None: "Routing made no clear difference beside the best random mix at the same spend.",
    False: "Routing hurt. The best random mix of the experts does better at the same spend.",
}


@dataclass(frozen=True)
class Verdict:
    """A verdict. `helped` is None unless the interval against the model alone excludes 0.

    Where the question is what money buys, it is the interval against the best random mix.
    """

    helped: bool | None
    text: str


def verdict_of(forecast: Forecast, by_cost: bool, doubts: Sequence[str] = ()) -> Verdict:
    """`doubts` are those of the log. One about its truths leaves nothing to judge by."""
    if any(doubt.startswith(UNTRUE_LABELS) for doubt in doubts):
        return Verdict(None, f"{CANNOT_TELL}: its truths cannot be taken as they are.")
    verdict, limit = _verdict_on_gains(forecast, by_cost), forecast.queue.spend
    spent, estimator = forecast.value.spent, forecast.estimator
    least = (interval(spent, forecast.queue.weights, forecast.queue.units) or [0])[0]
    if limit is None or least <= limit * _SPEND_KEPT:
        return verdict
    missed = f"{SPEND_MISSED}: a case costs {money(estimator.share(spent))}, against {limit:g}"
    return Verdict(
        None, f"{missed}, since prices were higher than training showed. Train on a later log."
    )


def comparison(ours: Forecast, theirs: Forecast, by_cost: bool) -> Json:
    """The key `against` of the JSON: another run's policy, and this one's paired gain over it."""
    value = ours.value_of(theirs)
    found = ours.beside(Baseline(value))
    differ = (value.asks != ours.value.asks).any(1) | (value.final != ours.value.final).any(1)
    sign = _sign(found["cost_interval" if by_cost else "accuracy_interval"])
    text = (
        f"This run {_WORDS[by_cost][sign]} the other."
        if differ.any()
        else "Both runs decide alike."
    )
    better = {1: True, 0: None, -1: False}[sign]
    if ours.source != "given":
        better, text = None, f"{text} That rests on the reviewers' answers, and on no truth."
    return found | {"differ": ours.estimator.share(differ), "better": better, "verdict": text}


def _verdict_on_gains(forecast: Forecast, by_cost: bool) -> Verdict:
    if not forecast.defers:
        return Verdict(False, "Nothing was deferred: the system is the model alone.")
    main = forecast.main_baseline
    compared = ["mix"] if main == "mix" else [n for n in _BASELINES if n in forecast.baselines]
    gains = {name: forecast.gain(name, by_cost) for name in compared}
    signs = {name: _sign(gain.interval) for name, gain in gains.items()}
    support = forecast.support
    hidden_by_gaps = support.gaps and _sign(gains[main].sampling) != signs[main]
    if min(support.reviewed, support.audited) < _LEAST_SUPPORT or hidden_by_gaps:
        return _cannot_tell(forecast, by_cost, "; ".join(support.gaps), support.advice)
    if not signs[main] and _is_rough(forecast, gains[main], by_cost):
        cause = "few test cases have both a truth and an answer from the expert who would get them"
        advice = [
            COLLECT,
            *[f"For more truths alone, {AUDIT}"] * bool(forecast.estimator.supposed),
        ]
        return _cannot_tell(forecast, by_cost, cause, advice)
    helped = {1: True, 0: None, -1: False}[signs[main]]
    if forecast.source == "inferred":
        opening = f"On inferred labels, {'routing' if main == 'mix' else 'deferring'}"
        return Verdict(None, f"{opening} {_SEEMS[helped]}. Only truths can settle it: {AUDIT}")
    if main == "mix":
        return Verdict(helped, _AGAINST_THE_MIX[helped])
    openings = {True: "helped", None: "made no clear difference", False: "hurt"}
    opening = f"Deferring {openings[helped]}"
    if helped and forecast.gain("constant", by_cost).value < 0:
        helped, label = False, forecast.baselines["constant"].name
        opening = f"Deferring beat the model alone, but saying {label!r} of every case does better"
    elif helped and signs["people"] < 0:
        opening = "Deferring beat the model alone, but not the people"
    elif helped and (
        ahead := [_BASELINES[n] for n in signs if signs[n] < 0 and _is_thrifty(forecast, n)]
    ):
        opening = f"Deferring helped, but {' or '.join(ahead)} would do better"
    return Verdict(helped, f"{opening}.")


def _is_thrifty(forecast: Forecast, baseline: str) -> bool:
    """Whether it defers no more than the system, whose budget it may not keep."""
    share = forecast.estimator.share
    return share(forecast.baselines[baseline].value.deferred) <= share(forecast.value.deferred)


def _is_rough(forecast: Forecast, gain: Measured, by_cost: bool) -> bool:
    """Whether missing answers and truths leave so wide an interval that it says nothing."""
    if is_complete(forecast.estimator.held.feedback) or gain.interval is None:
        return False
    width = gain.interval[1] - gain.interval[0]
    if by_cost and forecast.queue.keeps:
        return (
            width
            > 2 * forecast.estimator.loss(forecast.baselines["model"].value, True).mean().value
        )
    # With none missing, n cases give an interval that is at most 4 / √n wide.
    return width > max(_WIDE, 4 / len(forecast.queue) ** 0.5)


def _cannot_tell(forecast: Forecast, by_cost: bool, cause: str, advice: list[str]) -> Verdict:
    sentences = [f"{CANNOT_TELL}: {cause}."]
    if needed := forecast.cases_needed(by_cost):
        sentences.append(
            f"About {float(f'{needed:.2g}'):,.0f} more of the cases that it would defer, each with "
            "its truth and its expert's answer, would settle it under evaluate --dataset."
        )
    return Verdict(None, " ".join([*sentences, *advice]))


def _sign(interval: list[float] | None) -> int:
    low, high = interval or (0, 0)
    return (low > 1e-12) - (high < -1e-12)
