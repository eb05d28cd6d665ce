"""A stored run under its own rule and settings, or under others."""

from typing import Any

import numpy as np

from l2d.evaluation.cases import Evidence
from l2d.parts import factory
from l2d.routing.policy import Policy, Roster


def policy_of(
    config: dict[str, Any],
    evidence: Evidence,
    rule: Any = None,
    roster: Roster | None = None,
) -> Policy:
    """The policy that a stored config describes, with `rule` in place of its own if given."""
    return Policy(
        evidence,
        factory.recreate("rule", config["rule"]) if rule is None else factory.create("rule", rule),
        source=config["skill"],
        calibrate=config["calibrate"],
        costs=None if config["costs"] is None else np.array(config["costs"], float),
        roster=roster,
    )


def headline(policy: Policy) -> dict[str, dict[str, Any]]:
    """The headline figures on the validation and the test cases."""
    splits = policy.evidence.splits
    return {name: policy.outcome(splits[name]).figures() for name in ("validation", "test")}
