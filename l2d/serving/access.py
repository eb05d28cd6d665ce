"""Who may use the server: anyone with its token, or with none, programs on this machine."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

CHALLENGE = {"WWW-Authenticate": "Bearer"}


class LoopbackOnly:
    """Middleware for a server with no token. A web page can point its own name at loopback."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            host = Headers(scope=scope).get("host", "localhost")
            if not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
                detail = "Requests to another Host than localhost need a token. Set L2D_TOKEN."
                app = JSONResponse({"detail": detail}, 401, CHALLENGE)
        await app(scope, receive, send)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def objection(headers: Headers, token: str | None) -> str | None:
    """Why a request under /v1 is refused, if it is."""
    if token is None:
        # A page in a browser can reach loopback too. Its requests say where they come from.
        if "origin" in headers:
            return "Requests from web pages need a token. Set L2D_TOKEN, and send it."
        return None
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    if not matches or scheme.lower() != "bearer":
        return "The token is missing or wrong. Send Authorization: Bearer TOKEN."
    return None
