"""Each case's class from its answers and its inputs together (Raykar et al., 2010).

The belief is b_k ∝ η_k Π_j M_j[k, l_j], with η out of fold. The confusions M and the classifier are
refitted on the beliefs in turn, starting from the votes. Known truths stay fixed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from l2d.core import progress, seeding
from l2d.core.parts import factory
from l2d.core.parts.learner import Learner
from l2d.core.parts.skill import normalised
from l2d.core.parts.task import Task
from l2d.core.settings.config import Config
from l2d.data.cases import Cases, take
from l2d.data.estimates import Inputs
from l2d.data.feedback import Feedback
from l2d.data.truths import FEWEST_TO_JUDGE, FEWEST_TO_LEARN, Inferred, drawn, votes
from l2d.models.scaling import Stacking
from l2d.training.fitter import log_losses
from l2d.training.search import MOST_SEARCHED, Examples, Search
from l2d.training.truths.dawid_skene import DawidSkene
from l2d.training.truths.specialists import by_segment

_CYCLES, _STEPS = 8, 6  # Of calibrating η, and of counting the confusions after each.
_SETTLED = 0.002  # The most that a cycle may still move the beliefs, on average.
_ENOUGH_ALONE = 300  # Truths.
# Truths move the weights of η and of the answers away from 1 only as far as this prior lets them.
_AS_INFERRED = (1.0, 4.0)


class Crowd:
    """The inference for N cases, from what the cases `rows` teach. It is to be used once.

    The `learner` proposes the classifiers, unless `inputs` has a given one's probabilities.
    """

    def __init__(
        self,
        cases: Cases,
        inputs: Inputs,
        feedback: Feedback,
        rows: np.ndarray,
        task: Task,
        learner: Learner,
        config: Config,
    ) -> None:
        answers, labels, k = feedback.answers.naming(), feedback.labels, task.n_classes
        self._learner = factory.create("learner", "auto") if learner.trains_network else learner
        self._task = replace(task, input_shape=inputs.features.shape[1:], n_cases=len(cases))
        self._answers, self._model = answers, DawidSkene(answers, k)
        self._given, self._config = inputs.probs, config
        self._labels, self._counts = labels, answers.per_case()
        self._rows = rows = rows[((labels >= 0) | (self._counts > 0))[rows]]
        self._checked = rows[labels[rows] >= 0]
        self._shared = rows[((self._counts > 1) | (labels >= 0))[rows]]
        self._scored = rows[:: 1 + len(rows) // MOST_SEARCHED]
        # None of these rests on its own case's truth. Only `_beliefs` is tempered by the others.
        self._beliefs = self._posterior = self._likelihoods = normalised(votes(answers, k) + 1e-6)
        self._examples = Examples(
            features=inputs.features,
            rows=rows,
            units=cases.units[rows],
            labels=self._fixed(self._beliefs)[rows].argmax(1),
            weights=take(cases.weights, rows),
            n_classes=k,
            others=np.setdiff1d(np.arange(len(labels)), rows),
        )
        self._families = self._candidates(len(rows))

    def infer(self) -> Inferred:
        threads = self._examples.threads(self._config.threads)
        with threadpool_limits(threads), progress.meter("Inferring labels", 2) as meter:
            # Two fits of the classifier. On the beliefs of a third it would mostly confirm itself.
            self._start_from_one_coin()
            self._start(None)
            self._find_specialists(self._settle(self._classified()))
            meter.advance()
            self._settle(members := self._classified())
            draws = drawn(self._beliefs, seeding.generator(self._config.seed, "inferred labels"))
            labels = np.select([self._labels >= 0, self._counts > 0], [self._labels, draws], -1)
            teach = len(self._checked) < FEWEST_TO_LEARN or self._helps(members, labels)
        return Inferred(self._beliefs.astype(np.float32), labels, teach)

    def opinion(self) -> np.ndarray:
        """N×K, out of fold, how likely the team is to give each answer."""
        with threadpool_limits(self._examples.threads(self._config.threads)):
            return self._stacked(self._classified(), self._likelihoods)

    def _start_from_one_coin(self) -> None:
        """The votes for a rare class are mostly errors, and confusions that are counted on them
        fit nearly as well as the true ones. One accuracy for each expert leaves no such choice."""
        if len(self._shared) < FEWEST_TO_JUDGE:
            return
        counted = np.isin(np.arange(len(self._labels)), self._shared)[:, None]
        for _ in range(_CYCLES * _STEPS):
            before = self._fixed(self._posterior)
            prior = before[self._rows].mean(0) + 1 / len(self._rows)
            self._posterior = normalised(prior * self._model.one_coin(before * counted))
            moved = np.abs(self._fixed(self._posterior) - before)[self._rows]
            if moved.sum(1).mean() < _SETTLED / _STEPS:
                break

    def _start(self, eta: np.ndarray | None) -> None:
        """From the cases with a truth or several answers, since one alone says little of skill."""
        if len(self._shared) < FEWEST_TO_JUDGE:
            return
        for _ in range(_CYCLES):
            prior = self._fixed(self._posterior)[self._rows].mean(0) + 1 / len(self._rows)
            if self._cycle(prior if eta is None else eta, self._shared) < _SETTLED:
                break
        self._beliefs = self._posterior

    def _find_specialists(self, eta: np.ndarray) -> None:
        taught = np.isin(np.arange(len(eta)), self._rows)[:, None]
        confusions = normalised(self._model.counts(self._fixed(self._posterior) * taught))
        features, k = self._examples.features, self._task.n_classes
        if split := by_segment(self._answers, features, self._rows, self._posterior, confusions):
            self._model = DawidSkene(split, k)
            self._start(eta)

    def _classified(self) -> list[np.ndarray]:
        """N×K out-of-fold probabilities from the best classifiers, which alone are tried next."""
        if self._given is not None:
            return [self._given]
        beliefs, seen = (self._fixed(b)[self._rows] for b in (self._beliefs, self._likelihoods))
        examples = replace(self._examples, beliefs=beliefs, likelihoods=seen)
        search = Search(examples, self._config.seed)
        chosen, _ = search.ensemble([search.best_of(*each) for each in self._families.items()])
        self._families = {each.name: [each.candidate] for each in chosen}
        places = np.argsort(np.append(self._rows, examples.others))
        return [each.probs[places] for each in chosen]

    def _settle(self, members: list[np.ndarray]) -> np.ndarray:
        """Calibrate η, which is returned, and count the confusions in turn.

        Any truths then say how far to trust each of the two.
        """
        for _ in range(_CYCLES):
            eta = self._stacked(members, self._fixed(self._likelihoods))
            if self._cycle(eta, self._rows) < _SETTLED:
                break
        self._beliefs, checked = self._posterior, self._checked
        if len(checked) >= FEWEST_TO_LEARN:
            parts, labels = [eta, self._likelihoods], self._labels[checked]
            tempering = Stacking.fit([p[checked] for p in parts], labels, None, prior=_AS_INFERRED)
            self._beliefs = tempering(parts)
        return eta

    def _stacked(self, members: list[np.ndarray], labels: np.ndarray) -> np.ndarray:
        some = self._scored
        return Stacking.fit([each[some] for each in members], labels[some], None)(members)

    def _helps(self, taught: list[np.ndarray], inferred: np.ndarray) -> bool:
        """Whether, on the truths, the log loss is a standard error below that from them alone.

        That one is calibrated on those very cases, for which it gets Akaike's allowance.
        A few truths make a poor model and a weak test, so it is they that must win by as much.
        """
        rows, k, all_cases = self._checked, self._task.n_classes, self._examples
        labels, units = self._labels[rows], all_cases.units[np.isin(self._rows, rows)]
        search = Search(
            Examples(all_cases.features, rows, units, labels, None, k), self._config.seed
        )
        members = [search.best_of(*each).probs for each in self._candidates(len(rows)).items()]
        members += [] if self._given is None else [self._given[rows]]
        eta = Stacking.fit(members, labels, None)(members)
        saved = log_losses(eta, labels) - log_losses(self._stacked(taught, inferred)[rows], labels)
        needed = saved.std() * np.sqrt(len(rows)) * (1 if len(rows) >= _ENOUGH_ALONE else -1)
        return bool(saved.sum() + k - 1 + len(members) > needed)

    def _candidates(self, cases: int) -> Mapping[str, Sequence[Any]]:
        return self._learner.candidates(self._task, cases) if self._given is None else {}

    def _cycle(self, eta: np.ndarray, counted: np.ndarray) -> float:
        """Some steps of expectation and maximisation. Returns how far the beliefs moved."""
        before, counts = self._posterior, np.zeros((len(self._labels), 1))
        counts[counted] = 1
        for _ in range(_STEPS):
            self._likelihoods = self._model.likelihoods(self._fixed(self._posterior) * counts)
            self._posterior = normalised(eta * self._likelihoods)
        return float(np.abs(self._posterior - before)[self._rows].sum(1).mean() / 2)

    def _fixed(self, beliefs: np.ndarray) -> np.ndarray:
        """With certainty for the cases that teach and have a truth."""
        if not len(checked := self._checked):
            return beliefs
        beliefs = beliefs.copy()
        beliefs[checked] = np.arange(beliefs.shape[1]) == self._labels[checked, None]
        return beliefs
