"""Cases on their way to a learner: first as they were loaded, then split and encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from l2d.data.cases import Cases
from l2d.data.estimates import Inputs
from l2d.data.feedback import Feedback
from l2d.data.splits import Splits
from l2d.data.terms import Terms
from l2d.models.encoder import Encoder
from l2d.parts.expert import Expert


@dataclass(frozen=True, eq=False)
class Loaded:
    """What a table or a data set holds, the same for any seed.

    fingerprint: a digest of the cases.
    splits: those that the data fixes.
    recorded: the names of the experts whose answers `feedback` has.
    experts: those who come with the data and have yet to be asked.
    """

    cases: Cases
    feedback: Feedback
    classes: Sequence[str]
    description: str
    fingerprint: str
    splits: Mapping[str, np.ndarray]
    terms: Terms = field(default_factory=Terms)
    recorded: Sequence[str] = ()
    experts: Sequence[Expert] = ()


@dataclass(frozen=True, eq=False)
class Source:
    """Split cases, with the encoder that was fitted for them and the inputs that it gives.

    expert_view: the inputs as simulated experts see them.
    doubts: what casts doubt on any figure from these cases.
    seen: the rows that a frozen classifier was trained on, whose answers still tell of skill.
    """

    loaded: Loaded
    splits: Splits
    encoder: Encoder
    inputs: Inputs
    expert_view: np.ndarray
    doubts: Sequence[str] = ()
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
