"""A finished run, held in memory for `evaluate`, `predict` and the estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from l2d.base.errors import InputError, listing
from l2d.base.progress import log
from l2d.data.cases import Cases
from l2d.data.heldout import Evidence
from l2d.models.encoder import TableEncoder
from l2d.models.scorer import Scorer
from l2d.routing.columns import Columns, queue_columns, warn_of_thin_records
from l2d.routing.policy import Policy
from l2d.runs.folder import RunFolder
from l2d.settings.config import Config, checked, setting_name
from l2d.tables.arrivals import read_array, read_new_cases
from l2d.tables.newcomers import with_reviews
from l2d.tables.terms import read_terms

CHANGEABLE = ("skill", "calibrate", "decimal", "dates", "text_encoder", "image_encoder")


def changed_config(run: RunFolder, settings: Mapping[str, Any]) -> Config:
    """A run's config with some of the settings that need no retraining changed."""
    named = {setting_name(name): value for name, value in settings.items()}
    for name in named.keys() - {*CHANGEABLE, "device"}:
        raise InputError(
            f"{name} cannot change after training. These settings can: {listing(CHANGEABLE)}."
        )
    # The device that trained the run need not be on this machine.
    return checked(run.config | {"device": "auto"} | named)


@dataclass(frozen=True, eq=False)
class Trained:
    """All of a run that deciding needs."""

    config: Config
    evidence: Evidence
    scorer: Scorer

    @classmethod
    def load(cls, run: RunFolder, config: Config) -> Self:
        return cls(config, run.evidence(), Scorer.load(run, config))

    def with_reviews(self, reviews: Any) -> Self:
        """The same, after learning of new reviewers from a table of their answers."""
        if reviews is None:
            return self
        return replace(self, evidence=with_reviews(self.evidence, reviews, self.config))

    def policy(self, rule: Any = None, roster: Any = None, costs: Any = None) -> Policy:
        """The run's own policy, but for what the caller gives."""
        terms = read_terms(self.config, self.evidence.task, roster=roster, costs=costs)
        return Policy.of(self.config, self.evidence, terms, rule)

    def read(self, source: Any) -> Cases:
        """New cases: a table's path or a data frame, or an array for a run that is no table's."""
        reader = self.scorer.reader
        if isinstance(reader, TableEncoder):
            return read_new_cases(source, reader.schema, self.config, reader.commas)
        return read_array(source, reader.shape)

    def decide(self, policy: Policy, cases: Cases) -> Columns:
        """The queue, with the cases' ids or row numbers in front."""
        routed = policy.route(cases, self.scorer.estimates(cases))
        for note in policy.rule.notes():
            log.info(f"Note: {note}")
        warn_of_thin_records(policy, routed)
        columns = queue_columns(policy, routed)
        name = self.config.id if cases.ids and self.config.id else "row"
        ids = cases.ids.values() if cases.ids else np.arange(1, len(cases) + 1)
        return {f"case {name}" if name in columns else name: ids, **columns}
