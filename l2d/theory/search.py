"""Looking for a distribution on which a wrong decision costs the surrogate nothing."""

from typing import Any

import numpy as np
import torch

from l2d.core import seeding
from l2d.theory.distributions import LEAST_REGRET, Distributions
from l2d.theory.optima import Goal, goals_for, measure, restart, settle, survey
from l2d.theory.risk import Risk

CLOSE_PROBABILITY = 1e-3
# A gap this many times the tolerance may be a zero that one descent did not quite reach.
_SUSPECT = 30
_BATCHES = (2, 6, 16)


class Search:
    """A survey of all the distributions, then a closer look at whatever would be reported."""

    def __init__(self, risk: Risk, distributions: Distributions, seed: int) -> None:
        self.risk, self.distributions = risk, distributions
        self._rng = seeding.generator(seed, "check starts")
        levels = sorted({risk.classes, risk.size})
        free = np.ones((len(distributions), 1), bool)
        wanted = np.hstack([free, *map(distributions.wrong, levels)])
        self.optima = survey(risk, distributions, goals_for(*levels), wanted, self._rng)
        self._looked_at = np.zeros(len(distributions), bool)
        self._settled = np.zeros(len(distributions), bool)

    def verdict(self, choices: int) -> dict[str, Any]:
        """The outcome where only the first `choices` decisions are open: K, or K + J."""
        zero = self.risk.zero_gap
        for batch in _BATCHES:
            if (self._settled & (self._wrong_gaps(choices).min(1) < zero)).any():
                break
            # Where the first suspects came to nothing, the rest may be local minima too.
            if batch != _BATCHES[0] and len(suspects := self._suspects(choices)):
                restart(self.risk, self.distributions, self.optima, suspects, self._rng)
            self._look_closer(self._suspects(choices)[:batch])
        gaps = self._wrong_gaps(choices).min(1)
        found = np.flatnonzero(self._settled & (gaps < zero))
        return {
            "counterexample": self._counterexample(found[0], choices) if len(found) else None,
            "undecided": 0 if len(found) else int((gaps < zero).sum()),
            "least_gap": _number(gaps.min()),
            "calibration_function": self._calibration_function(choices),
        }

    def probabilities(self, method: str, truth: np.ndarray) -> dict[str, Any]:
        """How far the estimates of `method` at the least risk are from `truth`, at worst."""
        estimates = self._estimates(method, np.arange(len(truth)))
        for batch in _BATCHES:
            errors = np.abs(estimates - truth).max(1)
            if errors.max() < CLOSE_PROBABILITY or self._looked_at[errors.argmax()]:
                break
            worst = np.argsort(-errors)[:batch]
            self._look_closer(worst[~self._looked_at[worst]])
            estimates[worst] = self._estimates(method, worst)
        errors = np.abs(estimates - truth).max(1)
        row = int(errors.argmax())
        return {
            "max_error": _number(errors[row]),
            "mean_error": _number(errors.mean()),
            "worst": self._distribution(row) | {"estimate": _numbers(estimates[row])},
        }

    def _wrong_gaps(self, choices: int) -> np.ndarray:
        return np.where(self.distributions.wrong(choices), self.optima.gaps(choices), np.inf)

    def _suspects(self, choices: int) -> np.ndarray:
        """Rows not yet looked at where a wrong decision costs little, with the ties first."""
        gaps, zero = self._wrong_gaps(choices).min(1), self.risk.zero_gap
        rows = np.flatnonzero(~self._looked_at & (gaps < _SUSPECT * zero))
        return rows[np.argsort(gaps[rows] >= zero, kind="stable")]

    def _look_closer(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        closer, settled = settle(self.risk, self.distributions[rows], self.optima.goals, self._rng)
        # A point from the survey that no later descent could match leaves the question open.
        matched = closer.risks[:, 0] <= self.optima.risks[rows, 0] + self.risk.zero_gap / 10
        self._looked_at[rows], self._settled[rows] = True, settled & matched
        where, columns = np.nonzero(np.isfinite(closer.risks))
        risks, scores = closer.risks[where, columns], closer.scores[where, columns]
        self.optima.offer(rows[where], columns, risks, scores)

    def _calibration_function(self, choices: int) -> dict[str, list[Any]]:
        """δ(ε): the least gap among the decisions whose regret is at least ε."""
        regret, gaps = self.distributions.regret(choices), self._wrong_gaps(choices)
        levels = (np.arange(1, 1 / LEAST_REGRET + 1) * LEAST_REGRET).round(9)
        least = np.array([gaps.min(where=regret >= level, initial=np.inf) for level in levels])
        seen = np.isfinite(least)
        return {"regret": levels[seen].tolist(), "gap": _numbers(least[seen])}

    def _estimates(self, method: str, rows: np.ndarray) -> np.ndarray:
        scores, loss = torch.from_numpy(self.optima.scores[rows, 0]), self.risk.loss
        tasks = map(self.risk.task, self.distributions[rows].team_accuracy)
        pairs = zip(scores.split(1), tasks, strict=True)
        estimates = torch.cat([loss.ask(method, one.clone(), task) for one, task in pairs])
        loss.require_finite(method, estimates, scores)
        return estimates.detach().double().numpy()

    def _distribution(self, row: int) -> dict[str, Any]:
        return {
            "eta": _numbers(self.distributions.eta[row]),
            "accuracy": [_numbers(expert) for expert in self.distributions.accuracy[row]],
            "q": _numbers(self.distributions.q[row]),
        }

    def _counterexample(self, row: int, choices: int) -> dict[str, Any]:
        one, least = self.distributions[[row]], self.optima.risks[row, 0]
        regret, gaps = one.regret(choices)[0], self.optima.gaps(choices)[row]
        decision = int(np.where(gaps < self.risk.zero_gap, regret, -1).argmax())
        scores, reached = self._plainest_scores(row, (decision, choices))
        values = self.risk.decision_values(torch.from_numpy(scores[None]), one.team_accuracy)
        return self._distribution(row) | {
            "bayes": np.flatnonzero(regret == 0).tolist(),
            "decision": decision,
            "regret": _number(regret[decision]),
            "scores": (scores + 0.0).tolist(),
            "decision_values": _numbers(values[0].detach().numpy()),
            "risk": _number(reached),
            "least_risk": _number(min(least, reached)),
            "gap": _number(max(reached - least, 0)),
            "bayes_gap": _number(gaps[regret == 0].min()),
        }

    def _plainest_scores(self, row: int, goal: Goal) -> tuple[np.ndarray, float]:
        """The roundest scores that meet `goal` at the least risk, and their risk."""
        exact = self.optima.scores[row, self.optima.goals.index(goal)]
        shifted = [exact - shift for shift in (0, exact[goal[0]], exact.max())]
        tried = [
            each.clip(-limit, limit).round(decimals)
            for decimals in range(9)
            for limit in (1, 5, 20, 40, np.inf)
            for each in shifted
        ]
        scores = np.array([*tried, exact])
        copies = self.distributions[[row] * len(scores)]
        scores = self.risk.pinned(scores, copies)
        risks, met = measure(self.risk, copies, scores, np.tile(goal, (len(scores), 1)))
        good = met & (risks < self.optima.risks[row, 0] + self.risk.zero_gap / 20)
        pick = good.argmax() if good.any() else -1
        return scores[pick], risks[pick]


def _number(value: float) -> float | None:
    """A value for JSON, without the noise in its last digits."""
    return float(f"{value:.10g}") + 0.0 if np.isfinite(value) else None


def _numbers(values: np.ndarray) -> list[float | None]:
    return [_number(value) for value in values]
