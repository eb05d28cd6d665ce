"""Fixtures for all tests."""

import os
from pathlib import Path

import pytest

_USERS_DATA = os.environ.get("L2D_DATA")


@pytest.fixture(autouse=True)
def empty_data_folder(tmp_path_factory, monkeypatch):
    """Keep every test out of the user's data folder."""
    monkeypatch.setenv("L2D_DATA", str(tmp_path_factory.mktemp("data")))


@pytest.fixture
def real_data(empty_data_folder, monkeypatch):
    """The user's own data folder, for checks on the real data sets."""
    if not _USERS_DATA:
        pytest.skip("L2D_DATA is not set to a folder with the real data sets")
    monkeypatch.setenv("L2D_DATA", _USERS_DATA)
    return Path(_USERS_DATA).expanduser()
