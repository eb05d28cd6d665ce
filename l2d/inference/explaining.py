"""Why each case went where it did, in the user's own column names."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from l2d.data.cases import Cases
from l2d.data.estimates import Estimates, Inputs
from l2d.inference.columns import Columns
from l2d.models.encoder import Encoder, TableEncoder
from l2d.models.features import Category
from l2d.models.scorer import Scorer
from l2d.policy.policy import Policy
from l2d.policy.routed import Routed

_MOST_COLUMNS = 300
# The least effect that is named: on the model's probability, and on an expert's log-odds.
_LEAST_EFFECTS = (0.02, 0.2)


def explain(
    policy: Policy, scorer: Scorer, cases: Cases, inputs: Inputs, routed: Routed
) -> Columns:
    """`gain` is the expected cost saved by the case's expert, or by the best one it could have."""
    queue, decisions, task = routed.queue, routed.decisions, policy.task
    rows, deferred = np.arange(len(cases)), decisions.expert >= 0
    if queue.class_probs is None or not queue.n_experts:
        top = np.where(deferred, "an expert has the top score", "the model has the top score")
        return {"gain": np.full(len(cases), np.nan), "reason": top.astype(object)}
    worth = np.where(queue.available, policy.rule.worth_of_asking(queue), -np.inf)
    expert = np.where(deferred, decisions.expert, worth.argmax(1))
    gain, label = worth[rows, expert], decisions.prediction
    at_random = np.zeros(len(rows), bool) if routed.at_random is None else routed.at_random
    sure, answered = queue.belief[rows, label], (queue.answers >= 0).sum(1) > 0
    likeliest = sure >= queue.belief.max(1) - 1e-9
    in_doubt = deferred & likeliest & ~at_random & (gain > 0)
    for_model, for_expert = _causes(scorer, cases, inputs, label, expert, in_doubt)
    by_cost = (queue.costs is not None) & (label == queue.expected_costs(queue.belief).argmin(1))
    full = np.bincount(decisions.expert[deferred], minlength=queue.n_experts) >= queue.capacities
    right, reasons = queue.expert_probs[rows, expert].clip(0, 1), []
    trusted = np.full(len(rows), -1) if routed.trusted is None else routed.trusted
    for i in rows.tolist():
        who = task.experts[expert[i]]
        model = ""
        if trusted[i] >= 0:
            model = f"the answer of {task.experts[trusted[i]]} stands so far"
        elif task.has_model:
            name, cause = task.classes[label[i]], "" if answered[i] else for_model[i]
            if likeliest[i]:
                model = _confidence(name, sure[i], cause, answered[i], in_doubt[i])
            else:
                model = _unlikely_label(name, sure[i], cause, answered[i], by_cost[i])
        if at_random[i]:
            why = f"sent to {who} at random, to explore"
        elif deferred[i]:
            why = f"{who} is right on {_percent(right[i])} of such cases"
            why += _aside("helped most by", for_expert[i])
            if task.has_model and gain[i] < -1e-9:
                why += ", and the rule sends it though asking is not expected to pay"
            elif task.has_model and right[i] <= sure[i] and policy.rule.combines:
                why += ", and a further opinion is worth having"
            elif task.has_model and right[i] <= sure[i] and queue.costs is not None:
                why += ", and would make fewer of the costly errors"
        elif np.isinf(gain[i]):
            was_asked = (queue.answers[i] != -1).any()
            why = "the rule asks nobody further" if was_asked else "nobody may take it"
        elif gain[i] <= 1e-9:
            why = "asking would not pay"
        elif full[expert[i]]:
            why = f"asking {who} would pay, but they are full"
        elif queue.spend is not None:
            why = f"asking {who} would help, but too little for the price"
        else:
            why = f"asking {who} would pay, but the rule keeps the case"
        reasons.append(f"{model}; {why}" if model else why)
    gain = np.where(np.isinf(gain), np.nan, gain).round(6)
    return {"gain": gain, "reason": np.array(reasons, object)}


def _confidence(label: str, sure: float, cause: str, answered: bool, in_doubt: bool) -> str:
    """Of a label that is the likeliest class."""
    if answered:
        return f"with the answers so far, {label} is {_percent(sure)} likely"
    words = "its doubt comes most from" if in_doubt else "mostly because of"
    return f"the model is {_percent(sure)} sure of {label}{_aside(words, cause)}"


def _unlikely_label(label: str, prob: float, cause: str, answered: bool, by_cost: bool) -> str:
    """Of a label that is given though another class is likelier."""
    likely = f"{_percent(prob)} likely{_aside('raised most by', cause)}"
    if answered:
        opening = f"with the answers so far, {label} is {likely}, but is the label"
    else:
        opening = f"the model finds {label} {likely}, but says {label}"
    return opening + " because missing it costs more" * bool(by_cost)


def _percent(prob: float) -> str:
    """Never 0% or 100%, which would claim a certainty."""
    return "under 1%" if prob < 0.01 else "over 99%" if prob > 0.99 else f"{prob:.0%}"


def _aside(words: str, cause: str) -> str:
    return f" ({words} {cause})" if cause else ""


def _causes(
    scorer: Scorer,
    cases: Cases,
    inputs: Inputs,
    label: np.ndarray,
    expert: np.ndarray,
    in_doubt: np.ndarray,
) -> list[list[str]]:
    """The cell that adds most to the label's probability, and that for the expert's skill.

    For a case `in_doubt` the first is the cell that takes most from that probability. A column's
    effect is what changes when its value is replaced by an ordinary one.
    """
    encoder, rows = scorer.encoder, np.arange(len(cases))
    columns = encoder.blocks() if isinstance(encoder, TableEncoder) else {}
    blocks = list(columns.items())[:_MOST_COLUMNS]

    def measures(estimates: Estimates) -> np.ndarray:
        assert estimates.class_probs is not None
        sure = estimates.class_probs[rows, label] * np.where(in_doubt, -1, 1)
        shifts = estimates.shifts
        if shifts is None:
            return np.stack([sure, 0 * sure])
        fitted = expert < shifts.shape[1]  # One who joined later has no shift.
        return np.stack([sure, fitted * shifts[rows, expert * fitted]])

    as_it_is = measures(scorer.model.estimates(inputs))
    largest = np.repeat(_LEAST_EFFECTS, len(rows)).reshape(2, -1)
    cause = np.full((2, len(rows)), -1)
    for position, (_, block) in enumerate(blocks):
        variants = _ordinary(encoder, inputs, position, block)
        others = [measures(scorer.model.estimates(each)) for each in variants]
        effect = as_it_is - np.mean(others, 0)
        cause[effect > largest], largest = position, np.maximum(effect, largest)
    return [
        [_cell(cases, blocks[c][0], i) if c >= 0 else "" for i, c in enumerate(each.tolist())]
        for each in cause
    ]


def _ordinary(encoder: Encoder, inputs: Inputs, position: int, block: slice) -> Iterator[Inputs]:
    """The inputs with a number at its mean, or with a category at each of a few of its values."""
    assert isinstance(encoder, TableEncoder)
    own = encoder.features
    is_category = position < len(own) and isinstance(own[position], Category)
    width = inputs.features[:, block].shape[1]
    for value in range(0, width, 1 + width // 5) if is_category else [-1]:
        features = inputs.features.copy()
        features[:, block] = np.arange(width) == value
        yield replace(inputs, features=features)


def _cell(cases: Cases, name: str, row: int) -> str:
    if name in cases.numbers:
        value = cases.numbers[name][row]
        return f"an empty {name}" if np.isnan(value) else f"{name} = {value:.10g}"
    column = cases.texts.get(name)
    text = "" if column is None else column.names[column.codes[row]]
    if column and len(text) <= 30:
        return f"{name} = {text}" if text else f"an empty {name}"
    return f"its {name}"
