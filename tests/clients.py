"""A run behind the HTTP routes, with no socket."""

import pytest

from l2d.api.router import open_service
from l2d.serving.calendar import Period
from l2d.serving.queueing import Deadlines


def service_of(run, store=None, **changes):
    return open_service(run, store, Period(), Deadlines(), {}, **changes)


def app_of(run, store=None, token=None, **changes):
    pytest.importorskip("fastapi", reason="needs the extra serve")
    from l2d.serving.app import make_app

    return make_app(service_of(run, store, **changes), token)


def client_at(app):
    from fastapi.testclient import TestClient

    return TestClient(app, "http://localhost")


def client_of(run, store=None, token=None, **changes):
    return client_at(app_of(run, store, token, **changes))
