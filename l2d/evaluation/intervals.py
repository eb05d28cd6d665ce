"""95% intervals for weighted means, which follow whole ids and survive a few large weights."""

import numpy as np


def interval(
    values: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    rise: np.ndarray | float = 0,
    fall: np.ndarray | float = 0,
    likely: np.ndarray | float = 1,
    least: tuple[float, float] = (0, 0),
) -> list[float] | None:
    """The 95% interval of the weighted mean of `values`. One unit's cases may err together.

    `rise` and `fall` are the jumps that each value could have made, had its case gone otherwise,
    and `likely` says in proportion how likely each was. `least` bounds each end's variance.

    A sample that missed the rare, heavy cases shows both a low mean and a low variance. So, as in
    Wilson's interval, an end δ away is tested with the variance that it would bring: the observed
    one plus δ times the size of the jumps that would make up δ.
    """
    from scipy.special import stdtrit

    units = np.unique(units, return_inverse=True)[1]
    n = int(units.max(initial=0)) + 1
    if n < 2:
        return None
    shares = weights / weights.sum()
    mean = float(shares @ values)
    parts = shares * (values - mean)
    variance = float((np.bincount(units, parts) ** 2).sum()) * n / (n - 1)
    independent = float(parts @ parts)
    together = max(variance / independent, 1) if independent > 0 else len(values) / n
    z = float(stdtrit(n - 1, 0.975))

    def reach(jumps: np.ndarray | float, floor: float) -> float:
        sizes = shares * jumps
        mass = likely * sizes
        size = together * float(mass @ sizes / mass.sum()) if mass.any() else 0.0
        half = z**2 * size / 2
        return half + float(np.sqrt(z**2 * max(variance, together * floor) + half**2))

    return [mean - reach(fall, least[0]), mean + reach(rise, least[1])]
