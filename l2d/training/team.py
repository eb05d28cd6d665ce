"""Experts who are parts: their names, and their answers to a source's cases."""

from collections.abc import Sequence

import numpy as np

from l2d.core import seeding
from l2d.core.errors import InputError
from l2d.core.parts import factory
from l2d.core.parts.expert import Expert
from l2d.core.parts.lazy import LazyInputs
from l2d.core.parts.task import Task
from l2d.core.settings import specs
from l2d.data.feedback import Answers, Feedback


def ask(
    experts: Sequence[Expert],
    inputs: np.ndarray,
    feedback: Feedback,
    task: Task,
    seed: int,
    epoch: int = 0,
) -> Answers:
    """The recorded answers beside those of `experts`, each drawn from its own random stream."""
    answers, known = feedback.answers, int((feedback.labels >= 0).sum())
    # An expert is told the labels. The cases that have one come first.
    inputs, labels = inputs[:known], feedback.labels[:known]
    for expert in experts:
        rng = seeding.generator(seed, f"expert {answers.n_experts}", epoch)
        try:
            said = np.asarray(expert.answer(inputs, labels, task, rng))
        except (AttributeError, TypeError) as error:
            if LazyInputs.__name__ not in str(error):
                raise
            raise InputError(
                f"The expert {task.experts[answers.n_experts]} takes lazy inputs for an array "
                f"({error}). Let it loop over inputs.batches(), or call np.asarray(inputs)."
            ) from error
        whole = said.shape == labels.shape and said.dtype.kind in "iu"
        if not whole or said.min() < -1 or said.max() >= task.n_classes:
            raise InputError(
                f"The expert {task.experts[answers.n_experts]} must return {len(labels):,} "
                f"integers from -1 to {task.n_classes - 1}, one for each case. "
                "Mend its answer method."
            )
        answers = answers.beside(Answers.from_dense(said[:, None]))
    return answers


def team_names(recorded: Sequence[str], experts: Sequence[Expert]) -> tuple[str, ...]:
    """Each expert's name, numbered where several share one."""
    wanted = list(recorded)
    wanted += [e.name or specs.parse(factory.describe(e)).name.split(":")[-1] for e in experts]
    taken = set(wanted)
    if len(taken) == len(wanted):
        return tuple(wanted)
    names = []
    for name in wanted:
        if wanted.count(name) > 1:
            name = next(new for n in range(1, 10**9) if (new := f"{name}-{n}") not in taken)
            taken.add(name)
        names.append(name)
    return tuple(names)
