import numpy as np
import pytest

from l2d.core.settings.config import Config
from l2d.data.cases import Cases, Column
from l2d.data.splits import make_splits, thinned

N = 1000


def splits(config=None, splits=None, ids=None, times=None):
    labels = (np.arange(N) % 50 == 0) * 1
    cases = Cases(np.arange(N), ids=None if ids is None else Column.of(ids), times=times)
    return make_splits(cases, labels, splits or {}, config or Config()), labels


def test_splits_part_the_cases_and_keep_a_rare_class_in_each():
    rows, labels = splits(Config(calibration=0.1))
    assert sorted(np.concatenate(list(rows.values()))) == list(range(N))
    assert [len(each) for each in rows.values()] == [600, 100, 100, 200]
    assert [labels[each].sum() for each in rows.values()] == [12, 2, 2, 4]


def test_the_seed_alone_chooses_the_split():
    first, again, other = (splits(Config(seed=s, lr=lr))[0] for s, lr in ((1, 1), (1, 2), (2, 1)))
    assert np.array_equal(first["test"], again["test"])
    assert not np.array_equal(first["test"], other["test"])


def test_a_fixed_test_set_stays_and_validation_comes_from_the_rest():
    rows, _ = splits(splits={"test": np.arange(500, N)})
    assert rows["test"].tolist() == list(range(500, N))
    assert (len(rows["train"]), len(rows["validation"])) == (450, 50)


def test_rows_of_one_id_stay_together():
    ids = np.random.default_rng(0).integers(200, size=N).astype(str)
    rows, _ = splits(ids=ids)
    assert sum(len(set(ids[each])) for each in rows.values()) == len(set(ids))


def test_the_latest_cases_are_the_test():
    times = np.datetime64("2024-01-01") + np.random.default_rng(0).permutation(N)
    rows, _ = splits(times=times)
    assert times[rows["train"]].max() < times[rows["validation"]].min()
    assert times[rows["validation"]].max() < times[rows["test"]].min()


def test_thinning_spares_rare_classes_and_keeps_every_classes_weight():
    labels = np.repeat([0, 2, 3], [900, 300, 7])
    rows, weights = thinned(labels, np.random.default_rng(0).permutation(len(labels)), 107)
    assert np.bincount(labels[np.unique(rows)]).tolist() == [50, 0, 50, 7]
    assert np.bincount(labels[rows], weights) == pytest.approx([900, 0, 300, 7])
