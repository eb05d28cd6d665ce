"""Labels for the cases that have none: inferred where the log allows it, or else an answer."""

from dataclasses import replace

import numpy as np

from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.core.parts.learner import Learner
from l2d.core.parts.task import Task
from l2d.core.progress import log
from l2d.core.settings.config import Config
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates, Inputs
from l2d.data.feedback import Feedback
from l2d.data.truths import Audit, Inferred, Truths, is_agreement, needs_inference, one_answer
from l2d.inference.new_log import NewLog
from l2d.training.plan import Plan
from l2d.training.source import Source


def inferred_labels(
    cases: Cases,
    inputs: Inputs,
    feedback: Feedback,
    rows: np.ndarray,
    task: Task,
    learner: Learner,
    config: Config,
) -> Inferred:
    """For all cases, from what the cases `rows` teach."""
    if is_agreement(feedback):
        return Inferred(None, one_answer(feedback))
    from l2d.training.truths.inference import Crowd  # scikit-learn takes a second to load.

    return Crowd(cases, inputs, feedback, rows, task, learner, config).infer()


def labelled(source: Source, plan: Plan) -> Source:
    """The source with inferred labels, if it needs any. Test cases have no say in them."""
    loaded, config = source.loaded, plan.config
    given = Truths(loaded.feedback, loaded.audit).given
    if plan.experts and (loaded.audit or not (given.labels >= 0).any()):
        raise InputError("A simulated expert needs the truth. Leave out --expert, or add --label.")
    splits, task = source.splits, Task(classes=loaded.classes, experts=loaded.recorded)
    used = np.sort(np.concatenate(list(splits.values())))
    if not config.answer or plan.experts or not needs_inference(loaded.feedback.take(used)):
        return source
    rows = np.unique(np.concatenate([splits["train"], splits["validation"], source.seen]))
    inputs = Inputs(source.expert_view) if config.frozen else source.inputs
    inferred = inferred_labels(loaded.cases, inputs, given, rows, task, plan.learner, config)
    if not (given.labels[splits["validation"]] >= 0).any():
        inferred = replace(inferred, teach=True)
    log.info(_in_words(inferred, int((given.labels[rows] >= 0).sum())))
    return replace(source, inferred=inferred)


def later_truths(
    new: NewLog, audit: Audit | None, estimates: Estimates, features: np.ndarray
) -> Truths:
    """Those of a later log. Its labels are inferred with the run's model as η, and with no truth,
    since all of those judge."""
    policy, feedback, eta = new.predictor.policy, new.feedback, estimates.class_probs
    truths, n, k = Truths(feedback, audit), len(new.cases), policy.task.n_classes
    if not policy.config.answer or not needs_inference(feedback):
        return truths
    hidden = replace(feedback, labels=np.full(n, -1))
    inputs = Inputs(features, np.full((n, k), 1 / k) if eta is None else eta)
    learner = factory.create("learner", "auto")
    found = inferred_labels(
        new.cases, inputs, hidden, np.arange(n), policy.task, learner, policy.config
    )
    return replace(truths, inferred=found)


def _in_words(inferred: Inferred, truths: int) -> str:
    if inferred.source == "agreement":
        return "Nothing in this log says who is right, so the model learns what the team would say."
    if not inferred.teach:
        return f"The model learns from {truths:,} truths alone, since inferred labels did not help."
    beside = f", beside {truths:,} truths" * bool(truths)
    return f"The model learns from labels that are inferred from the answers and inputs{beside}."
