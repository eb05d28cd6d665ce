"""Held-out cases with all that was estimated of them, so that a new rule never retrains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from l2d.data.cases import Cases, periods_of
from l2d.data.estimates import Estimates
from l2d.data.feedback import Feedback
from l2d.data.names import key
from l2d.parts.task import Task


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Cases that the model did not learn from, what it says of them, and what then happened."""

    cases: Cases
    estimates: Estimates
    feedback: Feedback

    @classmethod
    def of(cls, cases: Cases, estimates: Estimates, feedback: Feedback) -> Self:
        """Keeps of the cases what figures need, which is not what only the model reads."""
        periods = None if cases.times is None else periods_of(cases.times)
        kept = replace(cases, inputs=None, numbers={}, texts={}, times=None, periods=periods)
        return cls(kept, estimates, feedback)

    def with_team(self, n_experts: int) -> "HeldOut":
        """The same for a team that has grown to this size."""
        answers = replace(self.feedback.answers, n_experts=n_experts)
        return replace(self, feedback=replace(self.feedback, answers=answers))


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a policy may be fitted on. The test cases are no part of it.

    confusion: J×K×K, the experts' training answers counted by true and said class.
    """

    task: Task
    confusion: np.ndarray
    validation: HeldOut
    calibration: HeldOut | None = None

    def joined_by(self, names: Sequence[str]) -> "Evidence":
        """The same with those of `names` who are new to the team. Nothing is known of them."""
        known = set(map(key, self.task.experts))
        team = (*self.task.experts, *(name for name in names if key(name) not in known))
        newcomers = (0, len(team) - self.task.n_experts)
        return Evidence(
            replace(self.task, experts=team),
            np.pad(self.confusion, (newcomers, (0, 0), (0, 0))),
            self.validation.with_team(len(team)),
            self.calibration and self.calibration.with_team(len(team)),
        )

    def positions(self, names: Sequence[str]) -> np.ndarray:
        """The place of each of these experts in the team."""
        position = {key(name): j for j, name in enumerate(self.task.experts)}
        return np.array([position[key(name)] for name in names], np.int64)
