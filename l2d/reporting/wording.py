"""A summary's metrics as sentences and as rows of text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from l2d.core.files import Json
from l2d.core.phrases import CANNOT_TELL, Rows, money, percent

_BASELINES = {
    "other": "The other run",
    "mix": "Best random mix",
    "model": "Model alone",
    "people": "People alone",
    "best_expert": "Best expert ({name})",
    "threshold": "Tuned threshold",
    "constant": "Always {name}",
}
_BUDGETS = (0.05, 0.1, 0.2, 0.3, 0.5, 1)
_RARE = 0.15
_MOST_EXPERTS = 12


@dataclass(frozen=True)
class Unit:
    """What costs are given for: a period, where the log has times, or else a case."""

    cases: float = 1
    name: str = "a case"

    @classmethod
    def of(cls, test: Json) -> Self:
        if not (period := test["forecast"].get("period")):
            return cls()
        name = period["name"] if isinstance(period["name"], str) else "period"
        return cls(period["cases"], f"{'an' if name == 'hour' else 'a'} {name}")

    def __call__(self, cost: float | None, sign: str = "-") -> str:
        return money(cost and cost * self.cases, sign)


def cannot_tell(test: Json) -> bool:
    """Then no estimate of accuracy or cost is shown, since someone would quote it."""
    return bool(test["verdict"].startswith(CANNOT_TELL))


def headline(test: Json) -> str:
    """The forecast in a sentence or two, by the one criterion that the verdict goes by."""
    forecast, unit = test["forecast"], Unit.of(test)
    if cannot_tell(test):
        return f"No forecast. The policy would defer {percent(forecast['deferred'])} of the cases."
    metrics = f"{percent(forecast['accuracy'])} right" + _within(
        forecast["accuracy_interval"], percent
    )
    if test["criterion"] == "cost":
        within = _within(forecast["cost_interval"], unit)
        cost = f"a cost of {unit(forecast['cost'])} {unit.name}{within}"
        metrics = f"{cost} and {metrics}" if test["frontier"] else cost
    title = "Forecast on inferred labels" if test["truth"]["source"] == "inferred" else "Forecast"
    text = f"{title}: {metrics}."
    if test["frontier"]:
        text = f"{title}: {metrics}, at a spend of {money(forecast['spend'])} a case."
    elif test["classes"]:
        text = f"{title}: {metrics}, with {percent(forecast['deferred'])} of the cases deferred."
    if test["criterion"] == "cost" and unit != Unit():
        text += f" That is for {money(unit.cases)} cases {unit.name}, as in the test."
    if forecast["asks"] > forecast["deferred"] + 0.0005:
        text += f" A case gets {forecast['asks']:.2f} answers on average."
    if forecast["supported"] < 0.995:
        text += f" The log can test {forecast['supported']:.0%} of those."
    if forecast["audited"] < 0.995:
        text += f" It speaks for the truth of {forecast['audited']:.0%} of all cases."
    return text


def against_sentence(test: Json) -> str:
    """This run beside the other of `evaluate --against`."""
    other, unit = test["against"], Unit.of(test)
    text = f"The two runs decide {percent(other['differ'])} of the cases differently."
    if not other["differ"]:
        return other["verdict"]
    if other["better"] is None and cannot_tell(test):
        return f"{other['verdict']} {text}"
    if test["criterion"] == "cost":
        gain = f"saves {unit(other['cost_gain'], '+')} {unit.name}"
        gain += _within(other["cost_interval"], lambda end: unit(end, "+"))
    else:
        gain = f"gains {_points(other['accuracy_gain'])} points"
        gain += _within(other["accuracy_interval"], _points)
    return f"{other['verdict']} Against it, this run {gain}. {text}"


def load_rows(test: Json) -> Rows:
    """A header, and who gets how many of the test cases."""
    forecast = test["forecast"]
    experts, loads = forecast["experts"], forecast["loads"]
    busiest = sorted(experts, key=lambda name: -loads[name])
    named = busiest
    if len(busiest) > _MOST_EXPERTS:
        named = [name for name in busiest[:_MOST_EXPERTS] if loads[name] > 0]
    if "mix" in forecast["baselines"]:
        return _market_rows(test, named)
    kept = [percent(1 - forecast["deferred"]), percent(forecast["accuracy_on_kept"])]
    rows = [["Goes to", "Share", "Right", "Model on these"], ["the model", *kept, ""]]
    for name in named:
        rates = [experts[name]["accuracy"], experts[name]["model_accuracy"]]
        rows.append([name, percent(loads[name]), *("" if r is None else percent(r) for r in rates)])
    if rest := busiest[len(named) :]:
        rows.append([f"{len(rest):,} more experts", percent(sum(loads[n] for n in rest)), "", ""])
    return rows


def _market_rows(test: Json, named: list[str]) -> Rows:
    forecast, alone = test["forecast"], test["alone"] or {}
    rows = [["Expert", "Asked", "Predicted", "Delivered", "Alone", "Price"]]
    for name in named:
        own = alone.get(name)
        rates = [forecast["experts"][name][key] for key in ("predicted", "delivered")]
        rates.append(own["accuracy"] if own else test["experts"][name]["accuracy"])
        shown = ["" if rate is None else percent(rate) for rate in rates]
        price = money(own["spend"]) if own else ""
        rows.append([name, percent(forecast["loads"][name]), *shown, price])
    if forecast["deferred"] < 1:
        kept = [percent(1 - forecast["deferred"]), "", percent(forecast["accuracy_on_kept"])]
        rows.append(["the model" if test["classes"] else "nobody", *kept, "", ""])
    return rows


def frontier_rows(test: Json) -> Rows:
    """A row each of spends, accuracies and the best mix's, or nothing."""
    points = list({money(point["spend"]): point for point in test["frontier"]}.values())
    points = points[:-1:2] + points[-1:] if len(points) > 7 else points
    return [
        ["Spend", *(money(point["spend"]) for point in points)],
        ["Accuracy", *(percent(point["accuracy"]) for point in points)],
        ["Best random mix", *(percent(point["mix"]) for point in points)],
    ]


def parity_sentence(test: Json) -> str:
    """What share of the best expert's cost buys its accuracy."""
    name, share = test["parity"]["expert"], test["parity"]["share"]
    best = f"{name}, is right on {percent(test['alone'][name]['accuracy'])}"
    best = f"The best expert, {best} for {money(test['alone'][name]['spend'])} a case."
    if share is None or share > 0.995:
        return f"{best} Routing does not reach that for less."
    spend = money(share * test["alone"][name]["spend"])
    return f"{best} Routing reaches that at a spend of {spend}, which is {share:.0%} of the cost."


def staffing_rows(test: Json) -> Rows:
    """A header, and the shadow price of each expert's capacity, or nothing if none has one."""
    experts = test["staffing"]["experts"]
    periods = (test["forecast"].get("period") or {}).get("count", 1)
    rows = [
        [
            name,
            *(f"{each[key] / periods:,.0f}" for key in ("capacity", "used")),
            money(each["worth"]),
        ]
        for name, each in sorted(experts.items(), key=lambda item: -item[1]["worth"])
        if each["capacity"] is not None
    ]
    header = ["Expert", "Capacity", "Filled", "One more saves"]
    return [header, *rows[:_MOST_EXPERTS]] if rows else []


def hour_rows(test: Json) -> Rows:
    """A header, and what an hour of each expert is worth, or nothing if none is limited by time."""
    periods = (test["forecast"].get("period") or {}).get("count", 1)
    timed = [item for item in test["staffing"]["experts"].items() if "hour" in item[1]]
    rows = [
        [
            name,
            *(f"{own[key] / periods:,.0f}" for key in ("minutes", "minutes_used", "used")),
            money(own["hour"]),
        ]
        for name, own in sorted(timed, key=lambda item: -item[1]["hour"])
    ]
    header = ["Expert", "Minutes", "Filled", "Cases", "One more hour saves"]
    return [header, *rows[:_MOST_EXPERTS]] if rows else []


def staffing_sentence(test: Json) -> str:
    """What the shadow prices of `staffing_rows` mean."""
    more = " or ".join(["slot"] * bool(staffing_rows(test)) + ["hour"] * bool(hour_rows(test)))
    saved = "cost, net of its price" if test["criterion"] == "cost" else "number of errors"
    span = (
        f"the {test['forecast']['cases']:,} test cases"
        if (unit := Unit.of(test)) == Unit()
        else unit.name
    )
    return f"One more {more} is expected to save that {saved}, in all, for {span}."


def budget_rows(test: Json) -> Rows:
    """A row of budgets, and what each would add to the model alone.

    A budget takes the likeliest class, which another rule may not. Its totals would then not
    square with that rule's model alone, and are left out.
    """
    alone, by_cost = test["budget_curve"][0], test["criterion"] == "cost"
    points = [point for point in test["budget_curve"] if point["budget"] in _BUDGETS]
    unit = Unit.of(test)
    key, shown = ("system_cost", unit) if by_cost else ("system_accuracy", percent)
    totals = [
        f"Cost {unit.name}" if by_cost else "Accuracy",
        *(shown(point[key]) for point in points),
    ]
    gains = [_gain((point[key] - alone[key]) * (-1 if by_cost else 1), test) for point in points]
    same = abs(alone[key] - test[key.replace("system", "classifier")]) < 1e-9
    return [
        ["Defer at most", *(f"{point['budget']:.0%}" for point in points)],
        *[totals] * same,
        ["Saved" if by_cost else "Points gained", *gains],
    ]


def baseline_rows(test: Json) -> Rows:
    """A header, and a row for the system and for each baseline, all on the same cases."""
    forecast, criterion = test["forecast"], test["criterion"]
    by_cost, by_spend = criterion == "cost", bool(test["frontier"])
    unit = Unit.of(test)

    def cells(of: Json) -> list[str]:
        usage = money(of["spend"]) if by_spend else percent(of["deferred"])
        return [unit(of["cost"])] * by_cost + [percent(of["accuracy"]), usage]

    header = ["", *[f"Cost {unit.name}"] * by_cost, "Accuracy", "Spend" if by_spend else "Deferred"]
    rows = [[*header, "Saving" if by_cost else "Lead", "95% interval", "System is"]]
    rows.append(["System", *cells(forecast), "", "", ""])
    baselines = forecast["baselines"] | {"other": test.get("against")}
    for key, title in _BASELINES.items():
        baseline = baselines.get(key)
        if baseline is not None and _worth_showing(key, test):
            numbers = [baseline[f"{criterion}_gain"], *(baseline[f"{criterion}_interval"] or ())]
            gain, *ends = (_gain(number, test) for number in numbers)
            name = title.format_map(baseline)
            takes_only_some = key in ("people", "best_expert") and baseline["deferred"] < 0.995
            if takes_only_some and test["classes"]:
                name = f"{name.removesuffix(' alone')}, then the model"
            low, high = numbers[1:] or (0, 0)
            standing = "ahead" if low > 1e-12 else "behind" if high < -1e-12 else "unclear"
            rows.append([name, *cells(baseline), gain, " to ".join(ends) or "n/a", standing])
    return rows


def class_rows(test: Json) -> Rows:
    """A header and a row for each rare class, or nothing. With costs and few classes, all."""
    if not (classes := test["forecast"]["classes"]):
        return []
    few = test["criterion"] == "cost" and len(classes) <= 5
    rare = min(_RARE, 0.5 / len(classes))
    keys = ("share", "recall", "precision", "model_recall", "model_precision")
    shown = {name: row for name, row in classes.items() if few or 0 < row["share"] < rare}
    rows = [[name, *(percent(row[key]) for key in keys)] for name, row in shown.items()]
    header = ["Class", "Share", "Recall", "Precision", "Model's recall", "Model's precision"]
    return [header, *rows[:_MOST_EXPERTS]] if rows else []


def speciality_rows(test: Json) -> Rows:
    """A header and a row for each segment where an expert is strong or weak, or nothing."""
    experts, loads = (test["behaviour"] or {}).get("experts", {}), test["forecast"]["loads"]
    rows = []
    for name in sorted(experts, key=lambda name: -loads[name]):
        for kind in ("strong", "weak"):
            for segment in experts[name][kind]:
                record = [percent(segment["accuracy"]), f"{segment['answers']:,}"]
                rows.append([name, f"{kind} on {segment['where']}", *record])
    return [["Expert", "Is", "Right", "Answers"], *rows[: 2 * _MOST_EXPERTS]] if rows else []


def metric_rows(test: Json) -> Rows:
    """A header and a row for each metric that the user asked for, or nothing."""
    rows = [[name, "–" if v is None else f"{v:.4g}"] for name, v in test["metrics"].items()]
    return [["Metric", "Value"], *rows] if rows else []


def fit_sentences(test: Json) -> list[str]:
    """Sentences on the learner and the annotator model, where cross-validation chose them."""
    sentences, annotators = list(filter(None, [test["learner"]])), test["behaviour"]
    if annotators and annotators["half_life"]:
        sentences.append(
            "The experts have changed over time, so recent answers count for more. The half-life "
            f"is {annotators['half_life']:.2g} (in days, or the units of --time), or 25 later "
            "answers if that is longer."
        )
    plain = annotators and "inputs" not in annotators["depends_on"] and not speciality_rows(test)
    if plain and len(annotators["experts"]) > 1:
        sentences.append("These answers show no speciality. It takes many to show one.")
    return sentences


def is_replay_the_forecast(test: Json) -> bool:
    """Whether replay and forecast agree, as they do where every answer and truth is known."""
    forecast = test["forecast"]
    same = abs(forecast["cost"] - test["system_cost"]) < 1e-9
    return same and abs(forecast["deferred"] + test["coverage"] - 1) < 1e-9


def replay_sentence(test: Json) -> str:
    result = f"{percent(test['system_accuracy'])} right"
    if test["criterion"] == "cost":
        result = f"a cost of {Unit.of(test)(test['system_cost'])} {Unit.of(test).name}"
    return (
        f"Replay, in which a case can go only to those who answered it in the log: {result}, "
        f"with {percent(1 - test['coverage'])} deferred. New cases have no such limit, and the "
        "forecast is for those."
    )


def _worth_showing(baseline: str, test: Json) -> bool:
    forecast = test["forecast"]
    if baseline == "best_expert":
        return len(forecast["loads"]) > 1
    if baseline in ("people", "threshold") and "mix" in forecast["baselines"]:
        return False
    if baseline == "constant":
        commonest = max(row["share"] for row in forecast["classes"].values())
        beats_system = forecast["baselines"][baseline][f"{test['criterion']}_gain"] < 0
        return test["criterion"] == "cost" or commonest > 1 - _RARE or beats_system
    return True


def _gain(gain: float, test: Json) -> str:
    return Unit.of(test)(gain, "+") if test["criterion"] == "cost" else _points(gain)


def _points(gain: float) -> str:
    return f"{100 * gain:+z.1f}"


def _within(interval: list[float] | None, shown: Callable[[float], str]) -> str:
    return f" (95% interval {' to '.join(map(shown, interval))})" if interval else ""
