"""The terms that a run has, or that a caller gives in their place."""

from collections.abc import Sequence
from typing import Any

from l2d.core.errors import InputError
from l2d.core.settings.config import Config
from l2d.data.terms import Terms
from l2d.tables.costs import read_costs
from l2d.tables.roster import read_roster


def read_terms(
    config: Config, classes: Sequence[str], *, roster: Any = None, costs: Any = None
) -> Terms:
    costs = config.costs if costs is None else costs
    roster = config.roster if roster is None else roster
    if costs is not None and config.outcome:
        raise InputError(
            "An outcome does not say which class was given, so error costs cannot apply. "
            "Leave out --costs, or train on the answers with --answer."
        )
    costs = None if costs is None else read_costs(costs, classes, config.decimal)
    seats = None if roster is None else read_roster(roster, config.decimal)
    return Terms(costs, seats, config.spend)
