"""The terms that a run has, or that a caller gives in their place."""

from typing import Any

import numpy as np

from l2d.data.terms import Terms
from l2d.parts.task import Task
from l2d.settings.config import Config
from l2d.tables.costs import read_costs
from l2d.tables.roster import read_roster


def read_terms(config: Config, task: Task, *, roster: Any = None, costs: Any = None) -> Terms:
    own = None if config.costs is None else np.array(config.costs, float)
    return Terms(
        costs=own if costs is None else read_costs(costs, task.classes, config.decimal),
        roster=None if roster is None else read_roster(roster, task.experts, config.decimal),
    )
