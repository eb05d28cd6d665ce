"""A run behind the HTTP routes, with no socket."""

import pytest

from l2d.api.router import open_service
from l2d.serving.service import Options


def client_of(run, *, store=None, token=None, rule=None, roster=None, **options):
    pytest.importorskip("fastapi", reason="needs the extra serve")
    from fastapi.testclient import TestClient

    from l2d.serving.app import make_app

    service = open_service(run, Options(**options), store, rule, roster, None, {})
    return TestClient(make_app(service, token))
