"""`l2d.predict`: who gets each new case."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from l2d.api.newcomers import with_reviews
from l2d.api.reuse import changed_config, policy_under
from l2d.base.errors import InputError
from l2d.base.files import StrPath, existing_file
from l2d.base.progress import log
from l2d.evaluation.cases import Estimates, Evidence
from l2d.models.scorer import Scorer
from l2d.routing.policy import Policy
from l2d.runs import heldout
from l2d.runs.run import load_run, located
from l2d.settings.config import Config
from l2d.tables import spreadsheet
from l2d.tables.numbers import Numbers
from l2d.tables.source import needed_columns, table_inputs
from l2d.tables.table import Table

Columns = dict[str, np.ndarray]

_THIN_RECORD = 30


def predict(
    run: StrPath,
    cases: Any,
    *,
    out: StrPath | None = None,
    rule: Any = None,
    roster: Any = None,
    costs: Any = None,
    reviews: Any = None,
    **settings: Any,
) -> Columns:
    """Decide new cases: a table's path, a data frame, or an array for a run that is not a table's.

    Returns the queue as NumPy columns with a row for each case, and writes it to `out` if given.
    `reviews` holds labelled answers from which new reviewers join. `settings` are as in `evaluate`.
    """
    run = load_run(run)
    if out is not None:
        own = list(located(run.path, run._header).values())
        spreadsheet.check_output(Path(out), [cases, roster, costs, reviews, *own])
    config, recipe = changed_config(run, settings), run._header["recipe"].get("table")
    for warning in run.metrics["test"]["warnings"]:
        log.warning(f"From training: {warning}")
    router = Router(config, heldout.evidence_of(run), recipe, Scorer.of(run))
    queue = router.decide(cases, rule=rule, roster=roster, costs=costs, reviews=reviews)
    if out is not None:
        spreadsheet.write_columns(Path(out), queue)
    return queue


@dataclass(frozen=True, eq=False)
class Router:
    """All of a run that deciding needs, held in memory. `recipe` is None unless it read a table."""

    config: Config
    evidence: Evidence
    recipe: dict[str, Any] | None
    scorer: Scorer

    def decide(self, cases: Any, *, rule: Any, roster: Any, costs: Any, reviews: Any) -> Columns:
        evidence = self.evidence
        if reviews is not None:
            evidence = with_reviews(evidence, reviews, self.config)
        policy = policy_under(self.config, evidence, rule, roster, costs)
        ids, estimates = self.estimates(cases)
        # With no roster everyone is in, except those of whom nothing is known.
        present = (evidence.confusion.sum((1, 2)) > 0) | (roster is not None)
        columns = _decided(policy, estimates, present)
        name = self.config.id if ids is not None and self.config.id else "row"
        ids = np.arange(1, len(estimates.values) + 1) if ids is None else ids
        return {f"case {name}" if name in columns else name: ids, **columns}

    def estimates(self, cases: Any) -> tuple[np.ndarray | None, Estimates]:
        """The cases' ids, if they have any, and what the network says of them."""
        config, task = self.config, self.evidence.task
        if self.recipe is None:
            first = self.scorer.first_stage or self.scorer
            return None, self.scorer.estimates(_array(cases, tuple(first.network.task.input_shape)))
        table = Table(cases, needed_columns(self.recipe, config), hints=[config.id or ""])
        numbers, rows = Numbers(table, config.decimal, self.recipe["commas"]), np.arange(len(table))
        inputs = table_inputs(numbers, self.recipe, config, rows, task.classes)
        if config.id and config.id not in table:
            log.warning(f"{table.name} has no column {config.id}, so its rows are numbered.")
        ids = table.text(config.id).values() if config.id and config.id in table else None
        return ids, self.scorer.estimates(*inputs)


def _decided(policy: Policy, estimates: Estimates, present: np.ndarray) -> Columns:
    task, rows = policy.task, np.arange(len(estimates.values))
    queue = policy.queue(estimates, np.broadcast_to(present, (len(rows), task.n_experts)))
    decisions = policy.decide(queue)
    for note in policy.rule.notes():
        log.info(f"Note: {note}")
    deferred = decisions.expert >= 0
    _warn_of_thin_records(policy, decisions.expert[deferred])
    model, expert = np.full((2, len(rows)), np.nan)
    if queue.class_probs is not None:
        model = queue.class_probs[rows, decisions.prediction]
    if queue.expert_probs is not None and queue.available.any():
        q = np.where(queue.available, queue.expert_probs.clip(0, 1), 0)
        expert = np.where(deferred, q[rows, decisions.expert], q.max(1))
    return {
        "deferred": deferred,
        "expert": np.array([*task.experts, ""], object)[decisions.expert],
        "prediction": np.array(task.classes, object)[decisions.prediction],
        "model_confidence": model.astype(float).round(6),
        "expert_confidence": expert.astype(float).round(6),
    }


def _warn_of_thin_records(policy: Policy, chosen: np.ndarray) -> None:
    answers = policy.evidence.confusion.sum((1, 2))
    load = np.bincount(chosen, minlength=len(answers))
    for j in np.flatnonzero((answers < _THIN_RECORD) & (load > max(len(chosen) / 4, 5))).tolist():
        log.warning(
            f"{policy.task.experts[j]} gets {load[j]:,} cases on a record of only {answers[j]:.0f} "
            "answers, which may be luck. A roster can limit that."
        )


def _array(cases: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Inputs like those of a registered data set."""
    wanted = f"an array of finite numbers with the shape {('N', *shape)}".replace("'", "")
    try:
        stored = isinstance(cases, str | os.PathLike)
        array = np.load(existing_file(cases)) if stored else np.asarray(cases)
        usable = array.shape[1:] == shape and len(array) and np.isfinite(array).all()
    except InputError:
        raise
    except (ValueError, TypeError, EOFError, AttributeError):
        usable = False
    if not usable:
        raise InputError(
            f"This run was not trained on a table. Give it {wanted}, saved with numpy.save."
        )
    return array
