"""Learning how long each expert takes on a case, on a log scale."""

import numpy as np

from l2d.core.errors import InputError
from l2d.core.progress import log
from l2d.models.durations import Durations, Knots, bent
from l2d.models.ensemble import flat
from l2d.training.problem import Problem

_MOST_CELLS = 8_000_000
_FEWEST, _FEWEST_OF_ONES_OWN = 20, 100
_BENDING, _QUANTILES = 4, (0.1, 0.3, 0.5, 0.7, 0.85, 0.95)
_PENALTIES = np.logspace(-1, 6, 8)
_LIKE_THE_TEAM = 2  # In reviews, the weight of the team's pace beside one's own.
_STRAY = 4  # Standard deviations, beyond which a time is taken for a clock that was left running.


def fit_durations(problem: Problem, rows: np.ndarray) -> Durations | None:
    """A ridge regression for the team, and one on what it leaves for each busy expert."""
    answers = problem.answers.of(rows)
    if answers.minutes is None:
        return None
    features = problem.inputs.features
    timed = np.flatnonzero(~np.isnan(answers.minutes))
    if not len(timed):
        raise InputError(
            "No training review has its minutes. Fill them in, or leave out --minutes."
        )
    timed = timed[:: 1 + len(timed) * int(np.prod(features.shape[1:])) // _MOST_CELLS]
    x, expert = flat(features[rows[answers.case[timed]]]), answers.expert[timed]
    logs, counts = np.log(answers.minutes[timed]), np.bincount(expert, minlength=answers.n_experts)

    def levels(values: np.ndarray) -> np.ndarray:
        own = np.bincount(expert, values, len(counts)) + _LIKE_THE_TEAM * values.mean()
        return np.append(own / (counts + _LIKE_THE_TEAM), values.mean())

    knots = _knots(x, logs - levels(logs)[expert])
    x = bent(x, knots).astype(float)
    team = np.zeros(x.shape[1])
    for _ in range(3):  # Experts get different cases, so their levels and the slopes take turns.
        level = levels(logs - x @ team)[expert]
        logs = level + x @ team + _without_strays(logs - level - x @ team) if team.any() else logs
        team = _ridge(x, logs - level)
    slopes = np.tile(team, (len(counts) + 1, 1))
    for j in np.flatnonzero(counts >= _FEWEST_OF_ONES_OWN):
        slopes[j] += _ridge(x[expert == j], (logs - x @ team)[expert == j])
    effects = np.einsum("nd,nd->n", x, slopes[expert])
    intercepts = np.append(levels(logs - effects)[:-1], np.mean(logs - x @ team))
    # The mean of a skewed time lies above that of its logarithm (Duan's smearing).
    intercepts += np.log(np.exp(_without_strays(logs - effects - intercepts[expert])).mean())
    log.info(
        f"A review takes {np.exp(effects + intercepts[expert]).mean():.3g} minutes on average."
    )
    known = [float(a) if n else None for a, n in zip(intercepts, [*counts, 1], strict=True)]
    return Durations(knots, slopes.tolist(), known, (float(effects.min()), float(effects.max())))


def _knots(x: np.ndarray, logs: np.ndarray) -> Knots:
    """Quantiles of the few columns that go most with the time."""
    strength = np.abs((logs - logs.mean()) @ x) / (x.std(0) + 1e-9)
    knots = []
    for column in np.argsort(-strength)[: _BENDING * (len(x) >= _FEWEST_OF_ONES_OWN)].tolist():
        own = x[:, column]
        values = np.unique(np.quantile(own, _QUANTILES, method="nearest")).tolist()
        knots += [(column, value) for value in values if own.min() < value < own.max()]
    return knots


def _ridge(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import RidgeCV

    if len(x) < _FEWEST or not x.shape[1] or not np.ptp(y):
        return np.zeros(x.shape[1])
    return RidgeCV(_PENALTIES).fit(x, y).coef_


def _without_strays(errors: np.ndarray) -> np.ndarray:
    middle = np.median(errors)
    reach = _STRAY * max(1.48 * np.median(np.abs(errors - middle)), 0.1)
    return errors.clip(middle - reach, middle + reach)
