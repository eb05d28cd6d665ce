"""A finished run, held in memory for `evaluate`, `predict` and the estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from l2d.core.errors import InputError, listing
from l2d.core.progress import log
from l2d.core.settings.config import Config, checked, setting_name
from l2d.data.cases import Cases
from l2d.data.feedback import Answers
from l2d.data.heldout import Evidence
from l2d.data.names import key
from l2d.data.terms import Terms
from l2d.inference.columns import (
    Columns,
    queue_columns,
    trusted_columns,
    warn_of_thin_records,
    with_ids,
)
from l2d.inference.explaining import explain
from l2d.inference.new_inputs import read_inputs
from l2d.models import drift
from l2d.models.encoder import TableEncoder
from l2d.models.scorer import Scorer
from l2d.policy import exploring
from l2d.policy.checks import announce_terms, check_confidences, warn_of_idle_limits
from l2d.policy.draws import draws
from l2d.policy.policy import Policy
from l2d.runs.folder import RunFolder
from l2d.tables.arrivals import Arrivals, copied_columns, read_new_cases
from l2d.tables.heard import read_heard
from l2d.tables.newcomers import with_reviews
from l2d.tables.terms import read_terms

CHANGEABLE = (
    "skill",
    "calibrate",
    "decimal",
    "dates",
    "text_encoder",
    "image_encoder",
    "no_decision",
    "missing",
    "spend",
)


def changed_config(run: RunFolder, settings: Mapping[str, Any]) -> Config:
    """A run's config with some of the settings that need no retraining changed."""
    named = {setting_name(name): value for name, value in settings.items()}
    for name in named.keys() - {*CHANGEABLE, "device", "loaders", "seed"}:
        raise InputError(
            f"{name} cannot change after training. These settings can: {listing(CHANGEABLE)}."
        )
    # The device that trained the run need not be on this machine.
    return checked(run.config | {"device": "auto", "loaders": None} | named)


@dataclass(frozen=True, eq=False)
class Extras:
    """What `predict` may add to plain deciding."""

    explore: float | None = None
    audit: float | None = None
    heard: Answers | None = None
    explain: bool = False


@dataclass(frozen=True, eq=False)
class Trained:
    """All of a run that deciding needs."""

    config: Config
    evidence: Evidence
    scorer: Scorer

    @classmethod
    def load(cls, run: RunFolder, config: Config) -> Self:
        return cls(config, run.model_evidence(), Scorer.load(run, config))

    def with_reviews(self, reviews: Any) -> Self:
        """The same, after learning of new reviewers from a table of their answers."""
        if reviews is None:
            return self
        return replace(self, evidence=with_reviews(self.evidence, reviews, self.config))

    def policy(self, rule: Any = None, roster: Any = None, costs: Any = None) -> Policy:
        """The run's own policy, but for what the caller gives."""
        terms = read_terms(self.config, self.evidence.task.classes, roster=roster, costs=costs)
        announce_terms(terms, self.evidence.task)
        return Policy.of(self.config, self.evidence, terms, rule)

    def read(self, source: Any, terms: Terms) -> Arrivals:
        """New cases: a table's path or a data frame, or an array for a run that is no table's."""
        reader = self.scorer.reader
        if not isinstance(reader, TableEncoder):
            return read_inputs(source, reader.shape, self.config)
        new = read_new_cases(
            source, replace(reader.schema, terms=terms), self.config, reader.commas
        )
        for warning in drift.changes(reader.features, reader.profiles, new.cases):
            log.warning(warning)
        warn_of_idle_limits(terms, new.cases, self.evidence.validation.cases)
        return new

    def hearing(self, answers: Any, cases: Cases, policy: Policy) -> tuple[Policy, Answers]:
        """The answers that the cases have got, and the policy once it knows all who gave them."""
        if policy.skill is None:
            raise InputError(
                "Combining answers needs class probabilities, and this run's surrogate gives none. "
                "Train again with one that does, such as separate."
            )
        heard = read_heard(answers, cases, policy.task.classes, self.config)
        evidence = policy.evidence.joined_by(heard.experts)
        if strangers := evidence.task.experts[policy.task.n_experts :]:
            log.warning(
                f"The run does not know {listing(strangers)}, and takes them for average reviewers."
            )
            policy = Policy.of(self.config, evidence, policy.terms, policy.rule)
        if not policy.rule.combines and not policy.task.by_outcome:
            log.info(
                "Note: the answers are weighed with the model's opinion, while this rule's "
                "forecast takes each as final. --rule consult plans for weighing them."
            )
        within = heard.answers.within(evidence.positions(heard.experts), policy.task.n_experts)
        check_confidences(within, policy.annotators, policy.task)
        return policy, within

    def decide(self, policy: Policy, cases: Cases, extras: Extras | None = None) -> Columns:
        """The queue, with the cases' ids or row numbers in front."""
        extras, seed, more = extras or Extras(), self.config.seed, {}
        inputs = self.scorer.inputs(cases, policy.evidence)
        estimates, at_random = self.scorer.model.estimates(inputs), np.zeros(len(cases), bool)
        if extras.explore is None:
            routed = policy.route(cases, estimates, heard=extras.heard)
        else:
            explored = exploring.explore(
                policy, cases, estimates, extras.explore, seed, extras.heard
            )
            routed, more["asked_prob"], at_random = (
                explored.routed,
                explored.asked_prob,
                explored.at_random,
            )
        if extras.audit is not None:
            more["audit"] = draws(cases, seed, "audit") < extras.audit
            more["audit_prob"] = np.full(len(cases), float(extras.audit))
        if extras.heard is not None and policy.task.by_outcome:
            more |= trusted_columns(policy, routed)
        if extras.explain:
            more |= explain(policy, self.scorer, cases, inputs, routed, at_random)
        for note in policy.rule.notes():
            log.info(f"Note: {note}")
        warn_of_thin_records(policy, routed)
        return with_ids(queue_columns(policy, routed) | more, cases, self.config.id)

    def beside_inputs(self, queue: Columns, source: Any) -> Columns:
        """The queue, followed by the other columns of the table that it was made from."""
        reader = self.scorer.reader
        if not isinstance(reader, TableEncoder):
            raise InputError(
                "This run takes arrays, which have no columns. Leave out --with-inputs."
            )
        columns = copied_columns(source, reader.schema.names, self.config)
        taken = set(map(key, queue))
        if clash := [n for n in columns if key(n) in taken and key(n) != key(self.config.id)]:
            raise InputError(
                f"The queue and the cases both have a column {clash[0]!r}. Rename the cases' "
                "column, or leave out --with-inputs."
            )
        return queue | {name: values for name, values in columns.items() if key(name) not in taken}
