"""Fixtures for all tests."""

import contextvars
import gc
import json
import logging
import os
from pathlib import Path
from typing import NamedTuple

import pytest

# Tests run side by side, and results repeat exactly only with one number of threads.
os.environ["OMP_NUM_THREADS"] = "1"
# Only `make gpu-check` sees a GPU. Apple's cannot be hidden, so `auto` is settled too.
if not os.environ.get("L2D_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    os.environ["L2D_DEVICE"] = "cpu"

import logs

from l2d.cli.main import main

_USERS_DATA = os.environ.get("L2D_DATA")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports torch and much else, which the garbage collector need never walk."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Run each test in its own folder, away from the user's data and the authors' hosts."""
    monkeypatch.setenv("L2D_DATA", str(tmp_path_factory.mktemp("data")))
    monkeypatch.setenv("L2D_MIRROR", (tmp_path / "no mirror").as_uri())
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_data(isolated, monkeypatch):
    """The user's own data folder, for checks on the real data sets."""
    if not _USERS_DATA:
        pytest.skip("L2D_DATA is not set to a folder with the real data sets")
    monkeypatch.setenv("L2D_DATA", _USERS_DATA)
    return Path(_USERS_DATA).expanduser()


@pytest.fixture
def said(caplog):
    """What the library has told the user so far: `said.text`."""
    caplog.set_level(logging.INFO, "l2d")
    return caplog


class Ended(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def run(*args):
        logger = logging.getLogger("l2d")
        handlers, level = logger.handlers, logger.level
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            contextvars.copy_context().run(main, list(map(str, args)))
        logger.handlers, logger.propagate = handlers, True
        logger.setLevel(level)
        return Ended(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def log_run(tmp_path_factory):
    """A run on a small generated review log. Tests must not change it."""
    import l2d

    folder = tmp_path_factory.mktemp("log")
    path = logs.write(folder / "log.csv", logs.review_log(600))
    return l2d.train(dataset=path, **logs.ROLES, epochs=15, calibration=0.1, runs=folder)


@pytest.fixture(scope="session")
def simulated_run(tmp_path_factory):
    """A run with two simulated experts. Tests must not change it."""
    import l2d

    experts = ["topk:3,accuracy=0.9", "topk:3,accuracy=0.9,start=3"]
    runs = tmp_path_factory.mktemp("simulated")
    return l2d.train(dataset="gaussians:1000", experts=experts, epochs=10, runs=runs)
