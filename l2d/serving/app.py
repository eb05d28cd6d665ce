"""The HTTP routes."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, TypeVar

from fastapi import APIRouter, FastAPI, Request, Response, Security
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from l2d.core.errors import InputError
from l2d.core.files import Json
from l2d.core.progress import log
from l2d.serving import access, bodies, gauges
from l2d.serving.batcher import Batcher
from l2d.serving.bodies import MOST_BYTES, MOST_ITEMS, list_of
from l2d.serving.calendar import timestamp
from l2d.serving.ledger import State, StoreDown
from l2d.serving.service import Service
from l2d.tables.records import BadField, validated

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[Json]]

_FAULTS: dict[int | str, Json] = {
    status: {"model": bodies.Fault, "description": description}
    for status, description in {
        401: "The token is missing or wrong.",
        413: f"The body has over {MOST_BYTES:,} bytes, or over {MOST_ITEMS:,} items.",
        422: "Bad input. Nothing of the request was stored.",
        503: "The store is down. Send the same request again.",
    }.items()
}


class _Refused(Exception):
    def __init__(self, status: int, detail: str) -> None:
        self.status, self.detail = status, detail


def make_app(service: Service, token: str | None, replays: bool = False) -> FastAPI:
    """With a `token`, /v1 needs it. The caller binds to loopback if there is none.

    If it `replays`, a request may say what time it is, as `?now=`.
    """

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        # After SIGTERM, uvicorn ends the process before its caller could. Until a SQLite store is
        # closed, its latest decisions are only in the file beside it.
        service.close()

    app = FastAPI(
        title="l2d", version=version("l2d"), docs_url=None, redoc_url=None, lifespan=lifespan
    )
    if token is None:
        app.add_middleware(access.LoopbackOnly)
    shown, documented = gauges.Gauges(), APIRouter()
    books = service.books

    def now_of(request: Request) -> float | None:
        if (now := request.query_params.get("now")) is not None and not replays:
            raise InputError(
                "This server goes by its own clock. To send now, start it with --replay."
            )
        return None if now is None else timestamp(re.sub(r"(?<=\d:\d\d) (?=\d\d:?\d\d$)", "+", now))

    def batched(
        work: Callable[..., list[Json]], name: str
    ) -> Callable[[Request], Awaitable[list[Json]]]:
        """Requests that wait together share a transaction, unless they bring their own time."""
        batcher = Batcher(work)

        async def call(request: Request) -> list[Json]:
            items = await _items(request, name)
            now = request.scope["query_string"] and now_of(request)
            return await (run_in_threadpool(work, items, now) if now else batcher(items))

        return call

    decide, submit = batched(service.decide, "cases"), batched(service.submit, "cases")
    answer, correct = batched(service.answer, "answers"), batched(service.correct, "answers")
    skip, label = batched(service.skip, "skips"), batched(service.label, "labels")

    def route(method: str, path: str, takes: Any, gives: Any) -> Callable[[Handler], None]:
        """FastAPI only describes the models. It would refuse the JSON that curl sends untyped."""

        def add(handler: Handler) -> None:
            async def guarded(request: Request) -> Response:
                start = time.perf_counter()
                response = await _answered(handler, request, token)
                seconds = time.perf_counter() - start
                shown.requests.labels(path, response.status_code).observe(seconds)
                return response

            async def described(body: takes) -> None: ...

            app.add_route(path, guarded, [method], include_in_schema=False)
            documented.add_api_route(
                path,
                described if takes else lambda: None,
                methods=[method],
                name=handler.__name__,
                operation_id=handler.__name__,
                description=handler.__doc__,
                response_model=gives,
                responses=_FAULTS,
                dependencies=[Security(HTTPBearer(scheme_name="token"))] if token else [],
            )

        return add

    policy, decided = books.team.policy, list_of("decisions", bodies.Decision)
    standing, replies = list_of("decisions", bodies.Standing), list_of("answers", bodies.Answer)
    case = list_of(
        "cases", bodies.with_id(books.team.parser.model, required=bool(policy.config.id))
    )
    truths = list_of("labels", bodies.Label)

    @route("POST", "/v1/decisions", case, decided)
    async def decisions(request: Request) -> Json:
        """Who gets each case. The same case, sent again, gets the same decision."""
        return {"decisions": shown.counted(await decide(request))}

    @route("POST", "/v1/cases", case, standing)
    async def cases(request: Request) -> Json:
        """The model's label for each case, which may then wait for a reviewer until it is due."""
        return {"decisions": await submit(request)}

    @route("POST", "/v1/next", bodies.Next, list_of("decisions", bodies.Handed))
    async def next_case(request: Request) -> Json:
        """The waiting case most worth this expert's time, or none. Nobody else gets it."""
        handed = await run_in_threadpool(service.next, await _body(request), now_of(request))
        return {"decisions": shown.counted(handed)}

    @route("POST", "/v1/answers", replies, decided)
    async def answers(request: Request) -> Json:
        """Experts' answers. Each gives the final label, or leaves the case open for another."""
        return {"decisions": await answer(request)}

    @route("POST", "/v1/corrections", replies, standing)
    async def corrections(request: Request) -> Json:
        """Answers in place of those that the same experts gave."""
        return {"decisions": await correct(request)}

    @route("POST", "/v1/skips", list_of("skips", bodies.Skip), standing)
    async def skips(request: Request) -> Json:
        """Cases that their holders put back for the others."""
        return {"decisions": await skip(request)}

    @route("GET", "/v1/decisions", None, bodies.Read)
    async def read(request: Request) -> Json:
        """With ?id=, repeatable, those cases as they stand. With ?since=, the final labels after
        that cursor, which starts at 0."""
        ids, since = request.query_params.getlist("id"), request.query_params.get("since")
        if ids and since is None:
            return {"decisions": await run_in_threadpool(service.decisions, ids, now_of(request))}
        if ids or since is None or not re.fullmatch(r"[0-9]{1,18}", since):
            raise InputError("Give either ?id=ID, or ?since=CURSOR, where the first cursor is 0.")
        return await run_in_threadpool(service.settled, int(since), MOST_ITEMS, now_of(request))

    @route("POST", "/v1/labels", truths, truths)
    async def labels(request: Request) -> Json:
        """Truths, for the next log. A later one replaces an earlier."""
        return {"labels": await label(request)}

    @route("GET", "/v1/roster", None, bodies.RosterInUse)
    async def roster(request: Request) -> Json:
        """Who is in, and the capacity that this period has used."""
        return _spelled(await run_in_threadpool(service.state), service)

    @route("PUT", "/v1/roster", bodies.Roster, bodies.RosterInUse)
    async def set_roster(request: Request) -> Json:
        """Replace the roster, for every replica. With null, everyone is in, with no limit."""
        body = await _body(request)
        fields = body if isinstance(body, dict) else {"roster": body or []}
        rows = validated(bodies.Roster, None, fields)
        return _spelled(await run_in_threadpool(service.set_roster, rows.roster), service)

    @app.get("/healthz", responses={503: {"description": "The store is down."}})
    def health() -> Response:
        """Whether a case could be decided now."""
        if _if_up(service, service.state) is None:
            return _json({"status": "the store is down", "run": books.run}, 503)
        changed = [name for name, has in service.watch.changed.items() if has]
        return _json({"status": "ok", "run": books.run, "changed": changed})

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """In Prometheus's text format."""
        # A replay's cases must not fall due by the real clock.
        backlog = _if_up(service, lambda: service.backlog(wakes=not replays))
        text = shown.text(backlog, books.team, service.watch.changed)
        return Response(text, media_type=gauges.CONTENT_TYPE)

    app.include_router(documented)  # It comes last, so the routes above answer in its place.
    return app


async def _answered(handler: Handler, request: Request, token: str | None) -> Response:
    if detail := access.objection(request.headers, token):
        return _json({"detail": detail}, 401, access.CHALLENGE)
    try:
        return _json(await handler(request))
    except _Refused as error:
        return _json({"detail": error.detail}, error.status, {"Connection": "close"})
    except BadField as error:
        return _json({"detail": str(error), "id": error.case, "field": error.field}, 422)
    except InputError as error:
        return _json({"detail": str(error)}, 422)
    except StoreDown as error:
        log.warning(error)
        detail = "The store cannot be used just now. Send the same request again."
        return _json({"detail": detail}, 503, {"Retry-After": "1"})


async def _body(request: Request) -> Any:
    too_large = _Refused(413, f"The body has over {MOST_BYTES:,} bytes. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > MOST_BYTES:
                raise too_large
        return json.loads(content)
    except asyncio.CancelledError as error:
        raise _Refused(503, "The server is stopping. Send the same request again.") from error
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise InputError(f"The body is not JSON ({error}). Send JSON, as UTF-8.") from error


async def _items(request: Request, name: str) -> list[Any]:
    body = await _body(request)
    if not isinstance(body, dict) or not isinstance(items := body.get(name), list):
        raise InputError(f'The body has no list of {name}. Send {{"{name}": [{{…}}]}}.')
    if len(items) > MOST_ITEMS:
        raise _Refused(413, f"A request takes at most {MOST_ITEMS:,} {name}. Send them in parts.")
    return items


def _spelled(state: State, service: Service) -> Json:
    policy, usage = service.books.team.policy, state.usage
    used = dict(zip(policy.task.experts, usage.loads_of(policy.keys).tolist(), strict=True))
    return {"roster": state.roster, "period": state.period, "cases": usage.cases, "used": used}


def _if_up(service: Service, read: Callable[[], T]) -> T | None:
    try:
        service.books.probe()
        return read()
    except StoreDown:
        return None


def _json(content: Json, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(content), status, headers, "application/json")
