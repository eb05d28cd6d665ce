"""Cases on their way to a learner: first as they were loaded, then split and encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from l2d.core.parts.expert import Expert
from l2d.data.cases import Cases
from l2d.data.estimates import Inputs
from l2d.data.feedback import Feedback
from l2d.data.splits import Splits
from l2d.data.terms import Terms
from l2d.data.truths import Audit, Inferred
from l2d.models.encoder import Encoder, TableEncoder


@dataclass(frozen=True, eq=False)
class Loaded:
    """What a table or a data set holds, the same for any seed.

    fingerprint: a digest of the cases.
    splits: those that the data fixes.
    recorded: the names of the experts whose answers `feedback` has.
    experts: those who come with the data and have yet to be asked.
    audit: truths that came apart from the log, and change no split.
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
    audit: Audit | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """Split cases, with the encoder that was fitted for them and the inputs that it gives.

    expert_view: the inputs as simulated experts see them.
    doubts: what casts doubt on any metric from these cases.
    seen: the rows that a frozen classifier was trained on, whose answers still tell of skill.
    inferred: labels for the cases that have no truth, once they are inferred.
    """

    loaded: Loaded
    splits: Splits
    encoder: Encoder
    inputs: Inputs
    expert_view: np.ndarray
    doubts: Sequence[str] = ()
    seen: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    inferred: Inferred | None = None

    @cached_property
    def terms(self) -> Terms:
        """The terms, with typical values for missing ones, as the policy will have them."""
        cases = Cases(self.loaded.cases.rows, numbers=self.loaded.cases.numbers)
        return self.loaded.terms.with_typical(cases.take(self.splits["validation"]))

    @property
    def described(self) -> Cases:
        """The cases with only the columns that the model reads, for describing them in words."""
        cases, encoder = self.loaded.cases, self.encoder
        read = encoder.blocks() if isinstance(encoder, TableEncoder) else cases.groups
        numbers = {name: values for name, values in cases.numbers.items() if name in read}
        groups = {name: column for name, column in cases.groups.items() if name in read}
        return Cases(cases.rows, numbers=numbers, groups=groups)

    def for_refit(self) -> "Source":
        """The source with every case in training, but those that calibrate a guarantee."""
        used = [rows for name, rows in self.splits.items() if name != "calibration"]
        splits = {name: rows for name, rows in self.splits.items() if name != "test"}
        splits["train"] = np.sort(np.concatenate(used))
        if not isinstance(self.encoder, TableEncoder):
            return replace(self, splits=splits)
        encoder = self.encoder.refitted(self.loaded.cases.take(splits["train"]))
        unchanged = encoder.features == self.encoder.features
        inputs = self.inputs if unchanged else encoder.encode(self.loaded.cases)
        return replace(self, splits=splits, encoder=encoder, inputs=inputs)
