"""`l2d.serve`: a run behind HTTP."""

import gc
import os
import socket
from contextlib import closing
from importlib import import_module
from typing import Any

from l2d.api.router import open_service
from l2d.core.errors import InputError, import_extra
from l2d.core.files import StrPath
from l2d.core.progress import log
from l2d.runs.folder import RunFolder
from l2d.serving.calendar import Period
from l2d.serving.ledger import StoreDown
from l2d.serving.queueing import Deadlines

_GRACE = 5  # Seconds for the requests under way to end, once the server is told to stop.


def serve(
    run: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    store: StrPath | None = None,
    expected: int | None = None,
    period: str = "day",
    rule: Any = None,
    roster: Any = None,
    costs: Any = None,
    explore: float | None = None,
    audit: float | None = None,
    due: str | None = None,
    lease: float | None = None,
    replay: bool = False,
    **settings: Any,
) -> None:
    """Decide cases over HTTP until stopped. With the variable `L2D_TOKEN` set, requests need it.

    run: a finished run, or its folder.
    host, port: where to listen. Only loopback is served without a token.
    store: a SQLite file or a PostgreSQL URL. Unset: `decisions.db`.
    replay: let a request say what time it is, as `?now=`. It is for a simulation.
    expected, period, rule, roster, costs, explore, audit, due, lease, settings: as in `Router`.

    Returns nothing, once the server has stopped.

    >>> l2d.serve(run, port=8000, expected=100)  # doctest: +SKIP
    """
    for module in ("fastapi", "prometheus_client"):
        import_extra(module, "serve")
    uvicorn = import_extra("uvicorn", "serve")
    from l2d.serving.access import is_loopback
    from l2d.serving.app import make_app

    token, store = os.environ.get("L2D_TOKEN", "").strip() or None, store or "decisions.db"
    if token is None and not is_loopback(host):
        raise InputError(
            f"Anyone who reaches {host} could use this server. Set the variable L2D_TOKEN to a "
            "secret that callers send, or leave out --host."
        )
    if image := RunFolder.open(run).config["image"]:
        raise InputError(
            f"The column {image} names files, which a request must not do. Use l2d.Router in a "
            "program that knows which files may be read."
        )
    with _listening(host, port) as listener:
        terms = {"rule": rule, "roster": roster, "costs": costs}
        changes = terms | {"explore": explore, "audit": audit}
        try:
            service = open_service(
                run, store, Period(period, expected), Deadlines(due, lease), settings, **changes
            )
        except StoreDown as error:
            raise InputError(str(error)) from error
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        with closing(service):
            books = service.books
            log.info(f"Serving {books.run} at http://{address}, with the store {books.store}.")
            quiet = {"log_level": "warning", "access_log": False}
            app = make_app(service, token, replay)
            config = uvicorn.Config(app, **quiet, timeout_graceful_shutdown=_GRACE)
            # No request should wait for pacing's solver to load, or for a sweep of the libraries.
            import_module("scipy.optimize")
            gc.freeze()
            uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code) if code > 0 else error
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Give another.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
