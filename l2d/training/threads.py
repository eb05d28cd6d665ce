"""How scikit-learn's fits share the cores: folds side by side, and boosting's threads within."""

import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

T = TypeVar("T")

# Below this many cells, threads spend longer waiting for each other than working.
_FEW_CELLS = 3_000_000
_THREADS_FOR_A_PRODUCT = 4


@contextmanager
def fitting(cells: int, asked: int | None) -> Iterator[int]:
    """The setting for fits on so many cells. It yields the number of threads that they may use.

    NumPy and SciPy each keep threads spinning after a product, so on few cores they get one.
    """
    usual = min((pool["num_threads"] for pool in threadpool_info()), default=1)
    threads = asked or (1 if cells < _FEW_CELLS else usual)
    limits = {"openmp": threads, "blas": max(threads // _THREADS_FOR_A_PRODUCT, 1)}
    with threadpool_limits(limits), warnings.catch_warnings():
        # Cross-validation judges a fit as it is, and says nothing by classes being many.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield threads


def side_by_side(work: Callable[[Any], T], items: Collection[Any], threads: int) -> list[T]:
    if (workers := min(threads, len(items))) < 2:
        return list(map(work, items))
    own_share = partial(threadpool_limits, threads // workers, "openmp")
    with ThreadPoolExecutor(workers, initializer=own_share) as pool:
        return list(pool.map(work, items))
