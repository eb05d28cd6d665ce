"""One case at a time: the Router, and the server under load on loopback."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
from commands import HERE, scratch

import l2d

sys.path.append(str(HERE.parent / "rival"))

_SECONDS, _CONNECTIONS, _DECISIONS = 8, 32, 100_000
_EMPTY = """
import socket, fastapi, uvicorn, sys
app = fastapi.FastAPI()
@app.post("/v1/decisions")
async def empty():
    return {}
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
"""
_SCRIPT = """
local count = 0
request = function()
  count = count + 1
  return wrk.format("POST", "/v1/decisions", nil, '{"cases": [{"id": "%s' .. count .. '", %s]}')
end
"""


def router(device: str) -> None:
    """`Router.decide` with costs, limits and capacities, beside one row of boosted trees."""
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingClassifier

    with scratch():
        run, log, cases = _payments()
        x = pd.get_dummies(log[list(cases[0])].drop(columns=["id", "day"])).to_numpy(float)
        trees = HistGradientBoostingClassifier(early_stopping=False).fit(x, log.truth)
        ours = l2d.Router(run, roster="roster.csv", expected=len(cases))
        times: dict[str, list[float]] = {"Router.decide": [], "predict_proba": []}
        for start in range(0, len(cases), 250):
            for i in range(start, start + 250):
                began = time.perf_counter()
                ours.decide(cases[i])
                times["Router.decide"].append(time.perf_counter() - began)
            for i in range(start, start + 250):
                began = time.perf_counter()
                trees.predict_proba(x[i : i + 1])
                times["predict_proba"].append(time.perf_counter() - began)
    for name, each in times.items():
        median, mean = 1e3 * statistics.median(each), 1e3 * statistics.mean(each)
        print(f"  {name}: median {median:.2f} ms, mean {mean:.2f} ms")


def queue(device: str) -> None:
    """`Router.next` with few and with many cases waiting, in turns."""
    with scratch():
        run, _, cases = _payments()
        roster = [{"expert": "seniors", "pace": 5}, {"expert": "cards", "pace": 3}]
        for kind in ("memory", "SQLite"):
            routers, times = {}, {}
            for n in (1000, 100_000):
                store = None if kind == "memory" else f"{n}.db"
                routers[n], times[n] = l2d.Router(run, roster=roster, store=store), list[float]()
                wanted = [
                    c
                    for c, d in zip(cases, routers[n].submit_all(cases), strict=True)
                    if d["deferred"]
                ]
                more = [wanted[i % len(wanted)] | {"id": i} for i in range(n + 150 - len(wanted))]
                for start in range(0, len(more), 1000):
                    routers[n].submit_all(more[start : start + 1000])
            for _ in range(300):
                for n, own in routers.items():
                    began = time.perf_counter()
                    assert own.next("seniors")
                    times[n].append(time.perf_counter() - began)
            few, many = (1e3 * statistics.median(each) for each in times.values())
            print(f"  {kind}: {few:.2f} ms with 1,000 waiting, and {many:.2f} ms with 100,000")


def serve(device: str) -> None:
    """One new case a request, on SQLite and on L2D_TEST_POSTGRES if set. Needs wrk."""
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs the load generator wrk.")
    with scratch():
        run, _, cases = _payments()
        fields = json.dumps({name: cell for name, cell in cases[0].items() if name != "id"})[1:]
        Path("load.lua").write_text(_SCRIPT % (time.time_ns(), fields))
        with _server("-c", _EMPTY) as (_, address):
            _load("An empty route", address)
        stores = {"SQLite": "load.db", "PostgreSQL": os.environ.get("L2D_TEST_POSTGRES")}
        command = ["-m", "l2d", "serve", run, "--port", 0, "--roster", "roster.csv"]
        command += ["--expected", _DECISIONS]
        for name, store in stores.items():
            if store:
                with _server(*command, "--store", store) as (_, address):
                    _load(name, address)
        with _server(*command, "--store", "memory.db") as (process, address):
            for done in range(100, _DECISIONS + 1, 100):
                sent = [cases[i % len(cases)] | {"id": i} for i in range(done - 100, done)]
                body = json.dumps({"cases": sent}).encode()
                _opener().open(f"{address}/v1/decisions", body).read()
                if done in (_DECISIONS // 10, _DECISIONS // 2, _DECISIONS):
                    print(f"  after {done:,} decisions: {process.memory_info().rss / 1e6:.0f} MB")


def _payments() -> tuple[Path, Any, list[dict[str, Any]]]:
    """A run at the default settings, its log, and new cases. It writes roster.csv."""
    import worlds

    log = worlds.Payments(10_000, 1).log()
    worlds.ROSTER.assign(capacity=20).to_csv("roster.csv", index=False)
    roles = {"id": "id", "time": "day", "label": "truth", "reviewer": "who", "answer": "said"}
    settings: dict[str, Any] = {**roles, "asked_prob": "asked_prob", "costs": worlds.COSTS}
    run = l2d.train(dataset=log, **settings, roster=worlds.ROSTER)
    return run.path, log, worlds.Payments(5000, 2).cases.to_dict("records")


def _opener() -> urllib.request.OpenerDirector:
    return urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def _server(*args: object) -> Iterator[tuple[psutil.Process, str]]:
    command = [sys.executable, *map(str, args)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stderr or ())
            address = next(filter(None, found))[0]
            _opener().open(f"{address}/openapi.json").read()
            yield psutil.Process(process.pid), address
        finally:
            process.terminate()


def _load(title: str, address: str) -> None:
    flags = ["-t1", f"-c{_CONNECTIONS}", f"-d{_SECONDS}s", "--latency", "-s", "load.lua"]
    out = subprocess.run(
        ["wrk", *flags, address], check=True, capture_output=True, text=True
    ).stdout
    if "Non-2xx" in out or "Socket errors" in out:
        sys.exit(out)
    rate, p99 = (re.findall(each, out)[0] for each in (r"Requests/sec: +(\S+)", r" 99% +(\S+)"))
    print(f"  {title}: {float(rate):,.0f} requests/s, p99 {p99}")
