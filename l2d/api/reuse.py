"""What `evaluate` and `predict` share: a finished run under the caller's own terms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.evaluation.cases import Evidence
from l2d.parts import factory
from l2d.routing.policy import Policy
from l2d.runs.policy import policy_of
from l2d.runs.run import Run
from l2d.settings.config import Config, checked, setting_name
from l2d.tables.costs import read_costs
from l2d.tables.names import key

_CHANGEABLE = ("skill", "calibrate", "decimal", "dates", "text_encoder", "image_encoder")


def changed_config(run: Run, settings: Mapping[str, Any]) -> Config:
    """A run's config with some of the settings that need no retraining changed."""
    named = {setting_name(name): value for name, value in settings.items()}
    for name in named.keys() - set(_CHANGEABLE):
        raise InputError(
            f"{name} cannot change after training. These settings can: {listing(_CHANGEABLE)}."
        )
    return checked(run.config | named)


def policy_under(config: Config, evidence: Evidence, rule: Any, roster: Any, costs: Any) -> Policy:
    """The policy for a caller's rule, roster and costs, any of which may be None."""
    terms = config.model_dump(mode="json", include={"rule", "skill", "calibrate", "costs"})
    if costs is not None:
        terms["costs"] = read_costs(costs, evidence.task.classes, config.decimal)
    if roster is not None:
        from l2d.tables.roster import read_roster

        roster = read_roster(roster, evidence.task.experts, config.decimal)
    return policy_of(terms, evidence, rule, roster)


def with_experts(evidence: Evidence, names: Sequence[str]) -> tuple[Evidence, np.ndarray]:
    """The evidence with any new names added to its team, and the position of each name in it."""
    known = set(map(key, evidence.task.experts))
    evidence = evidence.joined_by([name for name in names if key(name) not in known])
    position = {key(name): j for j, name in enumerate(evidence.task.experts)}
    return evidence, np.array([position[key(name)] for name in names], np.int64)


def terms_of(config: Config, policy: Policy) -> dict[str, Any]:
    """The settings that a policy was made with, as JSON."""
    costs = None if policy.costs is None else policy.costs.tolist()
    changed = config.model_dump(mode="json", include=set(_CHANGEABLE))
    return changed | {"rule": factory.describe(policy.rule), "costs": costs}
