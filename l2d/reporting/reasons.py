"""Where deferring did not help: why, from a summary's metrics, and what would change that."""

from collections.abc import Iterator

from l2d.core.files import Json
from l2d.core.phrases import SPEND_MISSED, percent
from l2d.core.settings import specs
from l2d.reporting.wording import Unit, cannot_tell, is_replay_the_forecast

_BY_GAIN = ("bayes", "budget", "capacity", "consult")
_NOTABLE = 0.005  # Of accuracy, or of the model's own cost.
_MOST_CASES = 1_000_000  # To ask for more test cases than this is no advice.


def reasons(test: Json, config: Json) -> list[str]:
    """Two paragraphs, or none where it helped or the verdict says why the log cannot tell."""
    forecast = test["forecast"]
    if test["helped"] or cannot_tell(test) or test["verdict"].startswith(SPEND_MISSED):
        return []
    if test["truth"]["source"] != "given" and forecast["deferred"]:
        return []
    if not test["experts"]:
        return ["Why: this run has no experts. Add some with --expert or --answer."]
    if "mix" in forecast["baselines"] and forecast["deferred"]:
        why, remedies = _why_not_routing(test), list(_for_routing(test))
    elif "model" in forecast["baselines"]:
        why, remedies = _why_not_deferring(test), list(_for_deferring(test, config))
    else:
        why, remedies = "no expert may take any case.", ["a roster with someone on it"]
    return [f"Why: {why}", f"What would change it: {'; or '.join(remedies)}."]


def _why_not_routing(test: Json) -> str:
    if test["criterion"] == "cost":
        effect = _effect(test["forecast"]["baselines"]["mix"]["cost_gain"], test)
        return f"choosing an expert for each case, not blindly, {effect}.{_doubt(test, 'mix')}"
    ours, mix = test["forecast"]["accuracy"], test["forecast"]["baselines"]["mix"]["accuracy"]
    return (
        f"choosing an expert for each case gets {percent(ours)} right, and "
        f"choosing blindly gets {percent(mix)}.{_doubt(test, 'mix')}"
    )


def _for_routing(test: Json) -> Iterator[str]:
    yield from _more_cases(test, "mix")
    yield "columns that say more about who will be right"
    yield "experts who differ more in what they are good at"


def _why_not_deferring(test: Json) -> str:
    forecast = test["forecast"]
    model, people = forecast["baselines"]["model"], _best_record(test)
    text = f"the model alone is right on {percent(model['accuracy'])}"
    text += f", and {people[0]} on {percent(people[1])}." if people else "."
    if by_cost := test["criterion"] == "cost":
        text = f"the model alone costs {Unit.of(test)(model['cost'])} {Unit.of(test).name}."
    if "people" not in forecast["baselines"]:
        return f"{text} No expert may take any test case."
    if not forecast["deferred"]:
        if test["budget_curve"][-1]["coverage"] < 1:
            return f"{text} The rule or its limits keep even the cases that might gain."
        paid = ", once the price is paid" * by_cost
        return f"{text} On no test case is an expert expected to do better{paid}."
    sent, kept = _on_deferred(test, "accuracy"), _on_deferred(test, "model_accuracy")
    if by_cost:
        unit = Unit.of(test)
        errors = model["cost_gain"] + forecast["spend"] * (not test["frontier"])
        text += (
            f" The reviews of {percent(forecast['deferred'])} of the cases cost "
            f"{unit(forecast['spend'])}, and {'save' if errors >= 0 else 'add'} "
            f"{unit(abs(errors))} in errors."
        )
    elif sent is not None and kept is not None and not test["truth"]["inferred"]:
        text += (
            f" On the {percent(forecast['deferred'])} that are deferred, the final answer is right "
            f"on {percent(sent)} and the model on {percent(kept)}."
        )
    text += f" Over all cases, deferring {_effect(model[test['criterion'] + '_gain'], test)}."
    text += _doubt(test, "model")
    constant = forecast["baselines"]["constant"]
    if (behind := constant[f"{test['criterion']}_gain"]) < 0:
        text += f" Against always saying {constant['name']!r}, the system {_effect(behind, test)}."
    return text


def _doubt(test: Json, baseline: str) -> str:
    """Why a difference that has just been stated gives no verdict."""
    interval = test["forecast"]["baselines"][baseline][f"{test['criterion']}_interval"]
    if not interval or not interval[0] < 0 < interval[1]:
        return ""
    low, high = -interval[0], interval[1]
    ends = f"a loss of {100 * low:.1f} points to a gain of {100 * high:.1f}"
    if test["criterion"] == "cost":
        ends = f"a loss of {Unit.of(test)(low)} to a saving of {Unit.of(test)(high)}"
    return f" That may be chance: the test cases allow anything from {ends}."


def _for_deferring(test: Json, config: Json) -> Iterator[str]:
    forecast = test["forecast"]
    model, by_cost = forecast["baselines"]["model"], test["criterion"] == "cost"
    if "people" not in forecast["baselines"]:
        yield "a roster on which someone may take these cases"
        return
    own = model[f"{test['criterion']}_gain"]
    possible, limited = _gain_without_limits(test), False
    if possible - own > _NOTABLE * (model["cost"] if by_cost else 1):
        staff = test["staffing"]["experts"].values() if test["staffing"] else ()
        rule, effect = specs.parse(config["rule"]).name, _effect(possible, test)
        if not test["staffing"] and not is_replay_the_forecast(test):
            effect += " in the replay"
        limited = any(each["worth"] + each.get("hour", 0) > 0 for each in staff) or rule in (
            "budget",
            "capacity",
        )
        if limited:
            yield f"more reviews, since with no limit on them deferring {effect}"
        elif rule not in _BY_GAIN and test["skill"]:
            yield f"--rule bayes, which defers by expected gain and here {effect}"
    yield from _more_cases(test, "model")
    if limited:
        return
    promised, delivered = _on_deferred(test, "predicted"), _on_deferred(test, "delivered")
    if own < 0 and promised is not None and delivered is not None and promised > delivered + 0.05:
        yield (
            f"more answers to learn from, since the experts were expected to be right on "
            f"{percent(promised)} of their cases and were on {percent(delivered)}"
        )
    record = _best_record(test)
    outdone = model["accuracy_gain"] > 0 or (record is not None and record[1] > model["accuracy"])
    if by_cost and outdone and (forecast["spend"] > 0 or not forecast["deferred"]):
        yield "lower prices, if they are too high beside the cost of an error"
    if forecast["baselines"]["constant"][f"{test['criterion']}_gain"] < 0:
        yield "columns that tell the classes apart, for a better model"
    yield "experts who know what the model does not" + _example(config["dataset"])


def _gain_without_limits(test: Json) -> float:
    """The gain over the model alone, if every case that is expected to gain were deferred."""
    if curve := test["staffing"] and test["staffing"]["curve"]:
        return curve[0]["cost"] - min(curve, key=lambda point: point["expected"])["cost"]
    alone, most = test["budget_curve"][0], test["budget_curve"][-1]
    if test["criterion"] == "cost":
        return alone["system_cost"] - most["system_cost"]
    return most["system_accuracy"] - alone["system_accuracy"]


def _more_cases(test: Json, baseline: str) -> Iterator[str]:
    """How many test cases would narrow the interval enough."""
    forecast, criterion = test["forecast"], test["criterion"]
    against = forecast["baselines"][baseline]
    gain, interval = against[f"{criterion}_gain"], against[f"{criterion}_interval"]
    if gain > 0 and interval and interval[0] < 0:
        needed = forecast["cases"] * ((gain - interval[0]) / gain) ** 2
        if 1.1 * forecast["cases"] < needed < _MOST_CASES:
            yield f"about {float(f'{needed:.2g}'):,.0f} test cases, to show a gain of this size"
        elif needed < _MOST_CASES:
            yield "a few more test cases, to show a gain of this size"


def _example(dataset: object) -> str:
    """A hint for the default data set, which has a setting that weakens the model."""
    if not isinstance(dataset, str) or dataset.partition(":")[0] != "digits":
        return ""
    return "" if "rows=1" in dataset else ", as with --dataset digits:1, where the model sees less"


def _effect(gain: float, test: Json) -> str:
    if test["criterion"] == "cost":
        amount = f"{Unit.of(test)(abs(gain))} {Unit.of(test).name}"
        return f"saves {amount}" if gain >= 0 else f"costs {amount} more"
    return f"{'gains' if gain >= 0 else 'loses'} {100 * abs(gain):.1f} points"


def _best_record(test: Json) -> tuple[str, float] | None:
    """The best expert's name and accuracy: the baseline's if it takes every case, else observed.

    If it has too few answers there, the best of those with enough stands in.
    """
    baseline = test["forecast"]["baselines"].get("best_expert")
    title = "the best expert, {}," if len(test["experts"]) > 1 else "the expert"
    if baseline and baseline["deferred"] > 0.995:
        return title.format(baseline["name"]), baseline["accuracy"]
    enough = min(max(each["answered"] for each in test["experts"].values()), 20)
    known = {name: each for name, each in test["experts"].items() if each["answered"] >= enough}
    records = {name: e["accuracy"] for name, e in known.items() if e["accuracy"] is not None}
    if not records:
        return None
    name = max(records, key=records.__getitem__)
    if baseline and baseline["name"] in records:
        name = baseline["name"]  # The table of baselines calls this one the best.
    elif baseline:
        title = "the expert {}"
    return title.format(name), records[name]


def _on_deferred(test: Json, rate: str) -> float | None:
    """A rate of the forecast's experts, over all of their cases."""
    experts, loads = test["forecast"]["experts"], test["forecast"]["loads"]
    known = [name for name in experts if experts[name].get(rate) is not None and loads[name]]
    total = sum(loads[name] for name in known)
    return sum(loads[name] * experts[name][rate] for name in known) / total if known else None
