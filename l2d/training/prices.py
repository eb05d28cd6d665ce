"""Learning what each expert's answer will cost, where a log shows that only after the call."""

import numpy as np

from l2d.core.errors import InputError
from l2d.models.ensemble import flat
from l2d.models.prices import Prices
from l2d.training.problem import Problem

_MOST_CELLS = 8_000_000
_FEWEST = 10
_STANDARD_ERRORS = 4
_PENALTIES = np.logspace(-1, 6, 8)


def fit_prices(problem: Problem, rows: np.ndarray) -> Prices | None:
    """A ridge regression for each expert, shrunk as leaving one case out finds best."""
    answers = problem.answers.of(rows)
    if answers.price is None:
        return None
    from sklearn.linear_model import RidgeCV

    paid, features = answers.laid_out(answers.price), problem.inputs.features
    if problem.cases.times is not None:
        for own in paid.T:
            own[_outdated(own, problem.cases.times[rows])] = np.nan
    slopes = np.zeros((answers.n_experts, int(np.prod(features.shape[1:]))))
    intercepts, least = np.zeros((2, answers.n_experts))
    # Experts who were paid for the same cases share one decomposition.
    samples, sample_of = np.unique(~np.isnan(paid.T), axis=0, return_inverse=True)
    for number, known in enumerate(samples):
        team = np.flatnonzero(sample_of.reshape(-1) == number)
        cases = np.flatnonzero(known)[:: 1 + known.sum() * slopes.shape[1] // _MOST_CELLS]
        if not len(cases):
            continue
        prices = paid[np.ix_(cases, team)]
        intercepts[team], least[team] = prices.mean(0), prices.min(0)
        if len(cases) >= _FEWEST and slopes.shape[1] and np.ptp(prices, axis=0).any():
            ridge = RidgeCV(_PENALTIES, alpha_per_target=True)
            ridge.fit(flat(features[rows[cases]]).astype(float), prices)
            slopes[team], intercepts[team] = ridge.coef_, ridge.intercept_
    unknown = np.isnan(paid).all(0) & ~problem.source.loaded.terms.priced(problem.task.experts)
    _check_known(problem, unknown)
    intercepts[unknown] = least[unknown] = np.nanmax(paid, initial=0)
    return Prices(slopes.tolist(), intercepts.tolist(), least.tolist())


def _outdated(prices: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The cases from before an expert's last change of price, by Pettitt's test on ranks."""
    from scipy.stats import rankdata

    known = np.flatnonzero(~np.isnan(prices))
    order, start = known[np.argsort(times[known], kind="stable")], 0
    while len(recent := order[start:]) >= _FEWEST and np.ptp(prices[recent]):
        ranks, before = rankdata(prices[recent]), np.arange(1, len(recent))
        noise = ranks.std() * np.sqrt(before * (1 - before / len(recent)))
        steps = abs((ranks - ranks.mean()).cumsum()[:-1]) / noise
        steps *= times[recent[1:]] != times[recent[:-1]]
        if steps.max() < _STANDARD_ERRORS:
            break
        start += int(steps.argmax()) + 1
    return order[:start]


def _check_known(problem: Problem, unknown: np.ndarray) -> None:
    """An expert with prices only outside training passes for the dearest. None at all won't do."""
    answers = problem.answers
    assert answers.price is not None
    for j in np.setdiff1d(np.flatnonzero(unknown), answers.expert[~np.isnan(answers.price)]):
        raise InputError(
            f"No case shows a price of {problem.task.experts[j]}'s. Fill that column in, with 0 if "
            "asking is free, or give the price in a --roster."
        )
