"""Intervals hold their 95%, with weights and with ids."""

import numpy as np
import pytest
from scipy import stats

from l2d.evaluation.intervals import interval


def test_on_many_plain_cases_it_is_the_t_interval():
    gain = np.random.default_rng(0).integers(-1, 2, 3000) * 1.0
    expected = stats.ttest_1samp(gain, 0).confidence_interval()
    assert interval(gain, np.ones(3000), np.arange(3000), 1, 1) == pytest.approx(
        expected, abs=0.001
    )
    doubled = interval(gain.repeat(2), np.ones(6000), np.arange(6000) // 2, 1, 1)
    assert doubled == pytest.approx(expected, abs=0.001)


def test_no_error_in_n_cases_leaves_room_for_some():
    low, high = interval(np.zeros(100), np.ones(100), np.arange(100), 1, 0)
    assert (low, high) == pytest.approx(
        (0, stats.binomtest(0, 100).proportion_ci().high), abs=0.004
    )


@pytest.mark.parametrize("copies", [1, 5])
@pytest.mark.parametrize("heavy_share", [0, 0.05, 0.3])
def test_it_holds_where_a_few_heavy_cases_carry_the_gain(heavy_share, copies):
    rng, held, widths, means = np.random.default_rng(0), [], [], []
    truth = (heavy_share * 50 * 0.08 + (1 - heavy_share) * 0.04) / (heavy_share * 49 + 1)
    for _ in range(500):
        heavy = rng.random(300) < heavy_share
        gain = rng.random(300) < np.where(heavy, 0.08, 0.04)
        columns = [each.repeat(copies) for each in (gain * 1.0, 1 + 49 * heavy, np.arange(300))]
        low, high = interval(*columns, 1, 1)
        held.append(low <= truth <= high)
        widths.append(high - low)
        means.append(np.average(gain, weights=1 + 49 * heavy))
    assert np.mean(held) >= 0.94
    assert np.mean(widths) < 2.6 * 2 * 1.96 * np.std(means)
