"""A run behind the HTTP routes, with no socket."""

import pytest

from l2d.api.router import open_desk
from l2d.serving.desk import Options


def client_of(run, *, store=None, token=None, rule=None, roster=None, **options):
    pytest.importorskip("fastapi", reason="needs the extra serve")
    from fastapi.testclient import TestClient

    from l2d.serving.app import make_app

    desk = open_desk(run, Options(**options), store, rule, roster, None, {})
    return TestClient(make_app(desk, token))
