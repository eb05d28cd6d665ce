"""A log with one answer for each case and no truth, where only the team's answer can be learned."""

from dataclasses import replace

import numpy as np

from l2d.core.parts import factory
from l2d.core.settings.config import Config
from l2d.training.plan import Plan

_CALIBRATION, _RULE = 0.2, "guarantee:0.05"


def for_agreement(config: Config) -> Config:
    """With cases set aside for a guarantee, and no expert's skill learned."""
    changes = {"calibration": config.calibration or _CALIBRATION, "skill": "estimated"}
    return config.model_copy(update=changes)


def planned_for_agreement(plan: Plan) -> Plan:
    """The team always agrees with itself, so a rule that goes by gain would defer every case."""
    config = for_agreement(plan.config)
    if plan.surrogate is not None and not plan.surrogate.gives_class_probs:
        config = config.model_copy(update={"skill": plan.config.skill})
    rule = plan.rule if plan.rule_is_named else factory.create("rule", _RULE)
    return replace(plan, config=config, rule=rule)


def pooled(counts: np.ndarray) -> np.ndarray:
    """J×K×(K+1) counts in which each expert has the team's record, and it is always right."""
    k = counts.shape[1]
    return np.broadcast_to(counts.sum((0, 2))[:, None] * np.eye(k, k + 1), counts.shape).copy()
