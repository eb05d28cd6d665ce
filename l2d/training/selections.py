"""The propensities of a review and of an audit for a problem's cases, fitted in parts."""

from dataclasses import dataclass, replace

import numpy as np

from l2d.core.parts.task import Task
from l2d.data.cases import Cases, take
from l2d.data.estimates import Inputs
from l2d.data.feedback import Feedback, Propensities
from l2d.data.propensities import fit_propensities, guess_of, is_complete, traits_of
from l2d.models.model import Model

# Fitting copies the inputs several times, and more cases would hardly sharpen a rate.
MOST_AT_ONCE = 100_000
_MOST_PAIRS = 30_000_000  # Of a case and an expert.


@dataclass(frozen=True, eq=False)
class Selections:
    """A fitter of propensities. With a `model`, they may depend on its estimates too."""

    cases: Cases
    inputs: Inputs
    feedback: Feedback
    task: Task
    model: Model | None = None

    def fitted(self, rows: np.ndarray, needed: np.ndarray | None = None) -> Propensities:
        """The propensities for the `needed` rows, or for all. Others' are not to be used."""
        if is_complete(self.feedback.take(rows)):
            return Propensities()
        parts = self._parts(rows, rows if needed is None else needed)
        found = [self._of(part) for part in parts]
        asked = self._spread([each.asked for each in found], parts)
        audited = self._spread([each.audited for each in found], parts)
        return replace(found[0], asked=asked, audited=audited)

    def _parts(self, rows: np.ndarray, needed: np.ndarray) -> list[np.ndarray]:
        """Equal random parts that cover the needed rows, filled up with other rows."""
        most = min(MOST_AT_ONCE, _MOST_PAIRS // max(self.task.n_experts, 1))
        if len(rows) <= most:
            return [rows]
        rng = np.random.default_rng(0)
        spare = rng.permutation(np.sort(rows[~np.isin(rows, needed)]))[: max(most - len(needed), 0)]
        rows = rng.permutation(np.append(needed, spare))
        return [np.sort(part) for part in np.array_split(rows, -(-len(rows) // most))]

    def _of(self, rows: np.ndarray) -> Propensities:
        ids, features = self.cases.ids, self.inputs.features
        cases = Cases(rows, ids=ids and ids.take(rows), times=take(self.cases.times, rows))
        estimates, guess = None, take(self.inputs.labels, rows)
        if self.model is not None:
            estimates = self.model.estimates(self.inputs.take(rows))
            guess = guess_of(estimates, self.task.n_answers)
        traits = traits_of(cases, features[rows] if features.ndim == 2 else features[:0], estimates)
        return fit_propensities(traits, self.feedback.take(rows), cases.units, guess)

    def _spread(self, found: list[np.ndarray | None], parts: list[np.ndarray]) -> np.ndarray | None:
        whole = None
        for values, rows in zip(found, parts, strict=True):
            if values is not None:
                if whole is None:
                    whole = np.zeros((len(self.cases), *values.shape[1:]), values.dtype)
                whole[rows] = values
        for values, rows in zip(found, parts, strict=True):
            if values is None and whole is not None:
                whole[rows] = 1
        return whole
