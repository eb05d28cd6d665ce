"""Whether deferring pays, in plain words, or why the log cannot tell."""

from dataclasses import dataclass

from l2d.evaluation.forecast import Forecast

# A verdict needs the log to speak for at least this share, of the reviews and of the truths.
_LEAST_SUPPORT = 0.8
_BASELINES = {
    "model": "the model alone",
    "people": "the people alone",
    "best_expert": "the best single expert",
    "threshold": "a tuned threshold on the model's confidence",
}
_AGAINST_THE_MIX = {
    True: "Routing helped. It beats the best random mix of the experts at the same spend.",
    None: "Routing made no clear difference. It cannot be told apart from the best random mix of "
    "the experts at the same spend: either the inputs say too little about who will be right, "
    "or the test cases are too few.",
    False: "Routing hurt. The best random mix of the experts does better at the same spend.",
}


@dataclass(frozen=True)
class Verdict:
    """A verdict. `helped` is None unless the interval against the model alone excludes 0.

    Where the question is what money buys, it is the interval against the best random mix.
    """

    helped: bool | None
    text: str


def verdict_of(forecast: Forecast, by_cost: bool) -> Verdict:
    if not forecast.defers:
        return Verdict(False, "Nothing was deferred: the system is the model alone.")
    main = "mix" if "mix" in forecast.baselines else "model"
    compared = ["mix"] if main == "mix" else [n for n in _BASELINES if n in forecast.baselines]
    gains = {name: forecast.gain(name, by_cost) for name in compared}
    signs = {name: _sign(gain.interval) for name, gain in gains.items()}
    support = forecast.support
    hidden_by_gaps = support.gaps and _sign(gains[main].sampling) != signs[main]
    if min(support.reviewed, support.audited) < _LEAST_SUPPORT or hidden_by_gaps:
        cause = "; ".join(support.gaps)
        text = f"This log cannot tell whether deferring pays: {cause}. {' '.join(support.advice)}"
        return Verdict(None, text)
    helped = {1: True, 0: None, -1: False}[signs[main]]
    if main == "mix":
        return Verdict(helped, _AGAINST_THE_MIX[helped])
    openings = {True: "helped", None: "made no clear difference", False: "hurt"}
    opening = f"Deferring {openings[helped]}"
    if helped and forecast.gain("constant", by_cost).value < 0:
        helped, label = False, forecast.baselines["constant"].name
        opening = f"Deferring beat the model alone, but saying {label!r} of every case does better"
    elif helped and signs["people"] < 0:
        opening = "Deferring beat the model alone, but not the people"
    if sum(bool(asks.any()) for asks in forecast.baselines["people"].value.asks.T) == 1:
        del signs["best_expert"]  # The people are one expert.
    return Verdict(helped, f"{opening}. The system {'; it '.join(_clauses(signs, by_cost))}.")


def _sign(interval: list[float] | None) -> int:
    low, high = interval or (0, 0)
    return (low > 1e-12) - (high < -1e-12)


def _clauses(signs: dict[str, int], by_cost: bool) -> list[str]:
    words = {1: "is more accurate than", -1: "is less accurate than"}
    if by_cost:
        words = {1: "costs less than", -1: "costs more than"}
    words[0] = "cannot be told apart from"
    clauses = []
    for sign in dict.fromkeys(signs.values()):
        *others, last = (_BASELINES[name] for name in signs if signs[name] == sign)
        baselines = f"{', '.join(others)} {'and' if sign else 'or'} {last}" if others else last
        clauses.append(f"{words[sign]} {baselines}")
    return clauses
