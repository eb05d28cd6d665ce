"""The one way from a new case to its decision, for the command line, Python and HTTP alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from l2d.core.clock import zone_of
from l2d.core.errors import InputError, listing
from l2d.core.parts.periods import check_period
from l2d.core.progress import log
from l2d.core.settings.config import Config, checked, setting_name
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers
from l2d.data.heldout import Evidence
from l2d.data.names import key
from l2d.data.schema import Schema
from l2d.data.terms import Terms
from l2d.inference.columns import Columns, queue_columns, warn_of_thin_records, with_ids
from l2d.inference.explaining import explain
from l2d.inference.new_inputs import read_inputs
from l2d.models import drift
from l2d.models.encoder import TableEncoder
from l2d.models.scorer import Scorer
from l2d.policy.checks import announce_terms, check_confidences, warn_of_idle_limits
from l2d.policy.policy import Policy
from l2d.runs.folder import RunFolder
from l2d.tables.arrivals import Arrivals, read_new_cases
from l2d.tables.heard import read_heard
from l2d.tables.newcomers import with_reviews
from l2d.tables.terms import read_terms

CHANGEABLE = (
    *("skill", "calibrate", "decimal", "dates", "text_encoder", "image_encoder"),
    *("no_decision", "missing", "spend", "period", "timezone"),
)


def changed_config(run: RunFolder, settings: Mapping[str, Any]) -> Config:
    """A run's config with some of the settings that need no retraining changed."""
    named = {setting_name(name): value for name, value in settings.items()}
    for name in named.keys() - {*CHANGEABLE, "device", "loaders", "seed"}:
        allowed = listing(CHANGEABLE)
        raise InputError(f"{name} cannot change after training. These settings can: {allowed}.")
    # The device that trained the run need not be on this machine.
    config = checked(run.config | {"device": "auto", "loaders": None} | named)
    zone_of(config.timezone)
    return config


def policy_of(
    config: Config,
    evidence: Evidence,
    rule: Any = None,
    roster: Any = None,
    costs: Any = None,
    reviews: Any = None,
    explore: float | None = None,
    audit: float | None = None,
    terms: Terms | None = None,
) -> Policy:
    """A run's policy, but for what the caller gives. From `reviews`, new reviewers join."""
    evidence = evidence if reviews is None else with_reviews(evidence, reviews, config)
    if terms is None:
        terms = read_terms(config, evidence.task.classes, roster=roster, costs=costs)
        announce_terms(terms, evidence.task)
    return Policy(config, evidence, terms, rule, explore=explore, audit=audit)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A run's schema, model and policy together."""

    scorer: Scorer
    policy: Policy

    @classmethod
    def load(cls, run: RunFolder, settings: Mapping[str, Any], **changes: Any) -> Self:
        """`changes` are those of `policy_of`."""
        config = changed_config(run, settings)
        return cls(Scorer.load(run, config), policy_of(config, run.model_evidence(), **changes))

    @property
    def schema(self) -> Schema:
        return self.scorer.reader.schema

    def read(self, source: Any, by_period: bool = False) -> Arrivals:
        """New cases: a table's path or a data frame, or an array for a run that is no table's."""
        reader, policy = self.scorer.reader, self.policy
        if not isinstance(reader, TableEncoder):
            return read_inputs(source, reader.shape, policy.config)
        new = read_new_cases(source, reader.schema, policy.terms, policy.config, by_period)
        seen = reader.features, reader.profiles, new.cases
        for warning in [*drift.changes(*seen), *drift.new_values(*seen).values()]:
            log.warning(warning)
        warn_of_idle_limits(policy.terms, new.cases, policy.evidence.validation.cases)
        return new

    def estimates(self, cases: Cases) -> Estimates:
        return self.scorer.model.estimates(self.scorer.inputs(cases, self.policy.evidence))

    def joined_by(self, experts: Sequence[str]) -> Self:
        """This predictor for a team that has these experts too."""
        evidence = self.policy.evidence.joined_by(experts)
        if not (strangers := evidence.task.experts[self.policy.task.n_experts :]):
            return self
        unknown = listing(strangers)
        log.warning(f"The run does not know {unknown}, and takes them for average reviewers.")
        return replace(self, policy=self.policy.changed(evidence))

    def predict(
        self,
        source: Any,
        answers: Any = None,
        explained: bool = False,
        with_inputs: bool = False,
        by_period: bool = False,
    ) -> Columns:
        """The queue, with a row for each of the source's, and the ids or row numbers in front."""
        new, policy, heard = self.read(source, by_period), self.policy, None
        if by_period and len(new.cases):
            check_period(policy.config.period, new.cases.times)
        if answers is not None:
            policy, heard = self._hearing(answers, new.cases)
        inputs = self.scorer.inputs(new.cases, policy.evidence)
        routed = policy.decide(new.cases, self.scorer.model.estimates(inputs), heard)
        columns = queue_columns(policy, routed)
        if explained:
            columns |= explain(policy, self.scorer, new.cases, inputs, routed)
        for note in policy.rule.notes():
            log.info(f"Note: {note}")
        warn_of_thin_records(policy, routed)
        if policy.terms.has_minutes and routed.queue.time is None:
            log.warning(
                "The shifts limit nobody here, since nothing says how long a case takes. Train "
                "with --minutes COL, or give the roster a column pace."
            )
        columns = with_ids(columns, new.cases, policy.config.id)
        queue = {name: column[new.case_of_row] for name, column in columns.items()}
        return self._beside_inputs(queue, new) if with_inputs else queue

    def _hearing(self, answers: Any, cases: Cases) -> tuple[Policy, Answers]:
        """The policy once it knows all who answered, and the answers that the cases have got."""
        experts, heard = read_heard(answers, cases, self.policy.task.classes, self.policy.config)
        policy = self.joined_by(experts).policy
        within = heard.within(policy.evidence.positions(experts), len(policy.keys))
        check_confidences(within, policy.beliefs.annotators, policy.task)
        return policy, within

    def _beside_inputs(self, queue: Columns, new: Arrivals) -> Columns:
        columns, taken = new.columns(self.schema, self.policy.terms), set(map(key, queue))
        if clash := [n for n in columns if key(n) in taken - {key(self.policy.config.id)}]:
            raise InputError(
                f"The queue and the cases both have a column {clash[0]!r}. Rename the cases' "
                "column, or leave out --with-inputs."
            )
        return queue | {name: values for name, values in columns.items() if key(name) not in taken}
