"""Ways to leave some of a test's cases to `make test-all`."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def slow_but(quick, cases):
    """The cases of one parameter, of which `make test` runs only those in `quick`."""
    assert all(case in cases for case in quick)
    return [case if case in quick else slow(case) for case in cases]
