"""All that follows from one roster."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from l2d.core.digests import digest
from l2d.core.errors import listing
from l2d.core.files import Json
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.terms import Seat, Terms
from l2d.inference.predictor import Predictor
from l2d.policy.policy import Policy
from l2d.policy.stream import Stream
from l2d.tables.records import BadField, Parser


class Team:
    """`roster` is as JSON rows, and `seats` has its seats by the expert's key."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.policy = predictor, (policy := predictor.policy)
        self.roster, self.stream = policy.terms.spelled()["roster"], Stream(policy)
        config = policy.config
        self.parser = Parser(predictor.schema, policy.terms, config.decimal, config.missing)
        self.seats = {names.key(seat.name): seat for seat in policy.terms.roster or ()}

    @cached_property
    def unlimited(self) -> Policy:
        """The policy if all on the roster had any capacity, which says what a review is worth."""
        terms = self.policy.terms
        return self.policy.under(
            replace(terms, roster=terms.roster and list(map(_unlimited, terms.roster)))
        )

    @cached_property
    def digest(self) -> str:
        """The same for rosters under which a case is offered alike."""
        return digest(json.dumps(Terms(roster=self.unlimited.terms.roster).spelled()))[:16]

    def position(self, name: str, case: str | None) -> int:
        if (expert := names.position(name, team := self.policy.task.experts)) < 0:
            raise BadField(case, "expert", f"send one of {listing(team)}.")
        return expert

    def scored(self, inputs: Mapping[str, Json]) -> tuple[Cases, Estimates]:
        """Stored cases, by id. They may have been read by another run, so are checked again."""
        cases = self.parser.cases(
            {case: self.parser.check(case, own) for case, own in inputs.items()}
        )
        return cases, self.predictor.estimates(cases)


def _unlimited(seat: Seat) -> Seat:
    return replace(seat, capacity=math.inf, minutes=math.inf, shift=None)
