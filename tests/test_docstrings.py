"""Every public name has a docstring with its parameters, its result, and an example that runs."""

import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import l2d
from l2d.testing import check_part

EXAMPLE = Path(__file__).resolve().parents[1] / "docs/example"
# `hookimpl` is an object of pluggy's, which takes no docstring. That of `Registry` shows its use.
PUBLIC = {name: getattr(l2d, name) for name in l2d.__all__ if name != "hookimpl"}
PUBLIC["check_part"] = check_part
CASE = {"id": "P1", "amount": 71.5, "account_months": 12, "channel": "card", "score": 0.55}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    roles = {"id": "payment", "time": "day", "label": "outcome"}
    roles |= {"reviewer": "desk", "answer": "decision"}
    runs = tmp_path_factory.mktemp("example")
    return l2d.train(dataset=EXAMPLE / "log.csv", **roles, learner="linear", runs=runs)


def parameters(value):
    """Those of a function, or of a constructor of the library's own."""
    function = value.__init__ if inspect.isclass(value) else value
    if not getattr(function, "__module__", "").startswith("l2d"):
        return set()
    return {name for name in inspect.signature(function).parameters if name[0] != "_"} - {"self"}


def described(doc):
    """The names at the head of lines such as `name: meaning` and `one, other: meaning`."""
    heads = re.findall(r"^(\w+(?:, \w+)*): ", doc, re.MULTILINE)
    return {name for head in heads for name in head.split(", ")}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_the_parameters_the_result_and_an_example_that_runs(name, run, monkeypatch):
    monkeypatch.setenv("L2D_MIRROR", EXAMPLE.as_uri())
    if name in ("log", "forget"):
        pytest.importorskip("alembic", reason="needs the extra serve")
    value = PUBLIC[name]
    doc = inspect.cleandoc(value.__doc__)
    assert doc.partition("\n\n")[0].endswith("."), "begin with a sentence"
    assert parameters(value) - described(doc) == set()
    assert inspect.isclass(value) or re.search(r"^Returns ", doc, re.MULTILINE)

    names = {
        "l2d": l2d,
        "np": np,
        "run": run,
        "example": EXAMPLE,
        "case": CASE,
        "__name__": "__main__",
    }
    test, report = doctest.DocTestParser().get_doctest(doc, names, name, None, 0), []
    assert test.examples, "add an example"
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append).failed, "".join(report)
