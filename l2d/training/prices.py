"""Learning what each expert's answer will cost, where a log shows that only after the call."""

import numpy as np

from l2d.core.errors import InputError
from l2d.models.ensemble import flat
from l2d.models.prices import Prices
from l2d.training.problem import Problem

_MOST_CELLS = 8_000_000
_FEWEST = 10
_PENALTIES = np.logspace(-1, 6, 8)


def fit_prices(problem: Problem, rows: np.ndarray) -> Prices | None:
    """A ridge regression for each expert, shrunk as leaving one case out finds best."""
    answers = problem.answers.of(rows)
    if answers.price is None:
        return None
    from sklearn.linear_model import RidgeCV

    paid, features = answers.laid_out(answers.price), problem.inputs.features
    slopes = np.zeros((answers.n_experts, int(np.prod(features.shape[1:]))))
    intercepts, least = np.zeros((2, answers.n_experts))
    # Experts who were paid for the same cases share one decomposition.
    samples, sample_of = np.unique(~np.isnan(paid.T), axis=0, return_inverse=True)
    for number, known in enumerate(samples):
        team = np.flatnonzero(sample_of.reshape(-1) == number)
        _check_known(problem, team, known)
        cases = np.flatnonzero(known)[:: 1 + known.sum() * slopes.shape[1] // _MOST_CELLS]
        if not len(cases):
            continue
        prices = paid[np.ix_(cases, team)]
        intercepts[team], least[team] = prices.mean(0), prices.min(0)
        if len(cases) >= _FEWEST and slopes.shape[1] and np.ptp(prices, axis=0).any():
            ridge = RidgeCV(_PENALTIES, alpha_per_target=True)
            ridge.fit(flat(features[rows[cases]]).astype(float), prices)
            slopes[team], intercepts[team] = ridge.coef_, ridge.intercept_
    return Prices(slopes.tolist(), intercepts.tolist(), least.tolist())


def _check_known(problem: Problem, team: np.ndarray, known: np.ndarray) -> None:
    experts = problem.task.experts
    for j in team[~problem.source.loaded.terms.priced(experts)[team] & ~known.any()]:
        raise InputError(
            f"No training case shows a price of {experts[j]}'s. Fill that column in, with 0 if "
            "asking is free, or give the price in a --roster."
        )
