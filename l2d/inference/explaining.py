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
    for_model, for_expert = _causes(scorer, cases, inputs, label, expert, deferred)
    full = np.bincount(decisions.expert[deferred], minlength=queue.n_experts) >= queue.capacities
    sure, answered = queue.belief[rows, label], (queue.answers >= 0).sum(1) > 0
    right, reasons = queue.expert_probs[rows, expert].clip(0, 1), []
    trusted = np.full(len(rows), -1) if routed.trusted is None else routed.trusted
    for i in rows.tolist():
        who = task.experts[expert[i]]
        opening = "with the answers in, it is" if answered[i] else "the model is"
        model = ""
        if trusted[i] >= 0:
            model = f"the answer of {task.experts[trusted[i]]} stands so far"
        elif task.has_model:
            model = f"{opening} {sure[i]:.0%} sure of {task.classes[label[i]]}{for_model[i]}"
        if routed.at_random is not None and routed.at_random[i]:
            why = f"sent to {who} at random, to explore"
        elif deferred[i]:
            why = f"{who} is right on {right[i]:.0%} of such cases{for_expert[i]}"
        elif np.isinf(gain[i]):
            was_asked = (queue.answers[i] != -1).any()
            why = "the rule asks nobody further" if was_asked else "nobody may take it"
        elif gain[i] <= 1e-9:
            why = "asking would not pay"
        elif full[expert[i]]:
            why = f"{who} would gain, but is full"
        elif queue.spend is not None:
            why = f"{who} would gain, but too little for the price"
        else:
            why = "others gain more, or the rule keeps it"
        reasons.append(f"{model}; {why}" if model else why)
    gain = np.where(np.isinf(gain), np.nan, gain).round(6)
    return {"gain": gain, "reason": np.array(reasons, object)}


def _causes(
    scorer: Scorer,
    cases: Cases,
    inputs: Inputs,
    label: np.ndarray,
    expert: np.ndarray,
    deferred: np.ndarray,
) -> list[list[str]]:
    """For the model's doubt or certainty, and for the expert's skill: the column that adds most.

    A column's effect is what changes when its value is replaced by an ordinary one.
    """
    encoder, rows = scorer.encoder, np.arange(len(cases))
    columns = encoder.blocks() if isinstance(encoder, TableEncoder) else {}
    blocks = list(columns.items())[:_MOST_COLUMNS]

    def measures(estimates: Estimates) -> np.ndarray:
        assert estimates.class_probs is not None
        sure = estimates.class_probs[rows, label] * np.where(deferred, -1, 1)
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
        return f" (mostly for {name} {'empty' if np.isnan(value) else f'{value:.6g}'})"
    column = cases.texts.get(name)
    text = "" if column is None else column.names[column.codes[row]]
    if column and len(text) <= 30:
        return f" (mostly for {name} {text or 'empty'})"
    return f" (mostly for its {name})"
