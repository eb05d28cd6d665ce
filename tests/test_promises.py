"""What a release promises: its runs and stores still open, and its public names still exist.

`python tests/test_promises.py` adds the names that the docs have come to show to public.json.
`python tests/fixtures/make.py` adds the runs and the store of a new format.
"""

import contextlib
import dataclasses
import functools
import inspect
import json
import re
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Protocol

import clients
import numpy as np
import onnx
import pytest
import typer

import l2d
import l2d.testing
from l2d.cli.main import app
from l2d.core.parts import factory
from l2d.core.settings import presets, specs
from l2d.core.settings.config import Config
from l2d.runs import layout
from l2d.runs.folder import RunFolder

HERE = Path(__file__).resolve().parent
FIXTURES = sorted(path.parent for path in HERE.glob("fixtures/*/*/expected.json"))
STORES = sorted(HERE.glob("fixtures/store-*"))
FORMAT_2 = HERE / "fixtures/format-2"

# The keys under these are users' names: of experts, classes, groups, weeks or metrics.
NAMED_BY_USERS = (
    *(".experts", ".classes", "_to", ".group", ".groups", ".loads", ".alone", ".periods"),
    *(".used", ".test.metrics", ".config.costs", ".config.costs.*"),
)


def expected_of(fixture):
    return json.loads((fixture / "expected.json").read_bytes())


def as_lists(columns):
    """With None for NaN, as a fixture holds them."""
    return {name: [c if c == c else None for c in each.tolist()] for name, each in columns.items()}


def assert_holds(now, then):
    """Everything that was in a JSON value is there still. More may have come."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for each, value in zip(now, then, strict=True):
            assert_holds(each, value)
    else:
        assert now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then)


def without_prose(test):
    """Sentences may be reworded, and a bootstrap's draws follow NumPy's version."""
    prose = ("verdict", "helped", "notes", "warnings", "accuracy_interval", "cost_interval")
    if not isinstance(test, dict):
        return list(map(without_prose, test)) if isinstance(test, list) else test
    return {key: without_prose(value) for key, value in test.items() if key not in prose}


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_run_opens_evaluates_and_predicts(fixture, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fixture, "copy"))
    run, expected = l2d.load_run("run"), expected_of(fixture)
    assert len(run.history) == (run.config["epochs"] or 1)
    stored = without_prose(run.metrics["test"])
    if fixture.parent.name in ("format-1", "format-2"):
        # These stored the replay's periods, and counted a review as tested that nobody had given.
        stored.pop("periods", None)
        for name in ("supported", "unsupported"):
            stored.get("forecast", {}).pop(name, None)
    assert_holds(l2d.evaluate(run)["test"], stored)
    if not run.config["outcome"]:
        budget = l2d.evaluate(run, rule="budget:0.2")["test"]["system_accuracy"]
        assert budget == pytest.approx(expected["accuracy under budget:0.2"])
    assert_holds(as_lists(l2d.predict(run, expected["cases"])), expected["queue"])
    assert l2d.compare("run").rows[0]["n"] == 1


def test_there_is_a_stored_run_of_each_kind_and_a_store_of_each_format():
    kinds = {f"{path.parent.name}/{path.name}" for path in FIXTURES}
    assert {f"format-1/{name}" for name in ("simulated", "table", "given", "frozen")} <= kinds
    assert {f"format-{layout.FORMAT}", "store-1"} <= {path.name for path in HERE.glob("fixtures/*")}
    models = [RunFolder(path / "run").model() for path in FIXTURES]
    for field in dataclasses.fields(models[0]):
        assert any(getattr(model, field.name) for model in models), f"no run stores {field.name}"
    assert max(len(model.graphs) for model in models) > 1


@pytest.mark.parametrize("fixture", STORES, ids=lambda path: path.name)
def test_a_stored_store_writes_its_log_repeats_its_decisions_and_goes_on(fixture, monkeypatch):
    pytest.importorskip("alembic", reason="needs the extra serve")
    from l2d.serving.store import REVISION

    assert STORES[-1].name == f"store-{REVISION}"
    expected, store = expected_of(fixture), shutil.copy(fixture / "decisions.db", ".")
    monkeypatch.setattr("l2d.serving.ledger.now", lambda: datetime.fromisoformat(expected["time"]))
    assert_holds(as_lists(l2d.log(store, out="log.csv")), expected["log"])
    assert len(Path("log.csv").read_bytes().splitlines()) == 1 + len(expected["log"]["case"])
    run = fixture.with_name(f"format-{1 + int(fixture.name.partition('-')[2])}") / "consult/run"
    roster = expected["started with"]
    service = clients.service_of(run, store, roster=roster)
    assert service.decide(expected["cases"]) == expected["decisions"]
    assert service.answer(expected["answers"]) == expected["replies"]
    state, then = service.state(), expected["books"]
    assert (state.period, state.usage.loads) == (
        then["period"],
        then.get("loads") or then["places"],
    )
    assert_holds(vars(state.usage), {name: then[name] for name in ("cases", "deferred", "money")})
    # In the first format, a price of 0 stood for none.
    assert state.roster == [seat | {"price": seat["price"] or None} for seat in then["roster"]]
    due = next(each for each in reversed(expected["decisions"]) if each["deferred"])
    (heard,) = service.answer([{"id": due["id"], "expert": due["expert"], "answer": "fraud"}])
    assert heard["expert"] != due["expert"]
    service.decide([expected["cases"][0] | {"case": "new"}])
    assert service.state().usage.cases == then["cases"] + 1
    final = {each["id"] for each in service.settled(0, 1000)["decisions"]}
    assert final >= {each["id"] for each in expected["decisions"] if not each["deferred"]}
    if queue := expected.get("queue"):
        assert service.decisions([each["id"] for each in queue]) == queue
        assert service.next({"expert": "zoë"})[0]["id"] != expected["held"]
    service.close()


def parameters(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = f" at {position}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        default = "" if each.default is each.empty else f"={each.default!r}"
        if each.name != "self":
            yield f"{name}({each.name}{default}{place})"


def keys(name, value):
    """The paths of a JSON value's keys, with * for a user's name."""
    if isinstance(value, list):
        for each in value:
            yield from keys(name, each)
    for key, each in value.items() if isinstance(value, dict) else ():
        if name.endswith(".roster"):
            key = re.sub(r"^(only|min|max)_.*", r"\1_*", key)
        path = f"{name}.{'*' if name.endswith(NAMED_BY_USERS) else key}"
        yield path
        yield from keys(path, each)


def columns(name, table, users_own):
    return (f"column {name} {column}" for column in table if column not in users_own)


def surface():
    for name, value in [
        *((n, getattr(l2d, n)) for n in l2d.__all__),
        ("testing.check_part", l2d.testing.check_part),
    ]:
        yield f"l2d.{name}"
        if inspect.isfunction(value):
            yield from parameters(f"l2d.{name}", value)
        elif inspect.isclass(value):
            members = {
                k: v
                for base in value.__mro__[::-1]
                if base.__module__.startswith("l2d")
                for k, v in vars(base).items()
            }
            if dataclasses.is_dataclass(value):
                members |= dict.fromkeys(field.name for field in dataclasses.fields(value))
            if Protocol in value.__bases__:
                members = {**members, **value.__annotations__}
                del members["__init__"]
            for key, member in members.items():
                made_by_users = key == "__init__" and name not in ("Comparison", "Registry", "Run")
                scikit_learns = key.startswith("set_") and key.endswith("_request")
                if made_by_users or not (key.startswith("_") or scikit_learns or key == "kind"):
                    yield f"l2d.{name}.{key}"
                    if inspect.isfunction(member):
                        yield from parameters(f"l2d.{name}.{key}", member)
    for name, command in typer.main.get_command(app).commands.items():
        yield from (
            f"l2d {name} {p.opts[0] if p.opts[0][0] == '-' else p.metavar}" for p in command.params
        )
    yield from (f"setting {n}={specs.spell(f.default)}" for n, f in Config.model_fields.items())
    yield from (f"preset {name}" for name in presets.summaries())
    for entry in l2d.list_parts():
        if entry.plugin == "l2d":
            yield (name := f"{entry.kind} {entry.name}")
            if factory.parameters(cls := factory.part_class(entry.kind, entry.name)):
                yield from parameters(name, cls.__init__)
    run = HERE / "fixtures/format-1/simulated/run"
    yield from keys("json evaluate", l2d.evaluate(run))
    yield from keys("json compare", json.loads(l2d.compare(run).render("json")))
    yield from keys("json check", l2d.check("lova:4", distributions=40))
    yield from table_outputs()


def table_outputs():
    """What the commands give for runs on tables. It writes in the working folder."""
    for kind in ("terms", "consult", "guarantee", "outcomes", "metric"):
        group = "region" if kind == "terms" else None
        yield from keys("json evaluate", l2d.evaluate(FORMAT_2 / kind / "run", group=group))

    run, cases = FORMAT_2 / "consult/run", expected_of(FORMAT_2 / "consult")["cases"]
    yield from columns("cases", l2d.load_run(run).cases, cases)
    queue = l2d.predict(run, cases, explore=0.1, audit=0.1, explain=True)
    yield from columns("queue", queue, cases)
    # A log in which everyone errs, so that there are alarms.
    log = {name: cells * 40 for name, cells in cases.items()} | {"case": np.arange(240)}
    log |= {"who": ["bob"] * 240, "said": ["fine"] * 240, "truth": ["fraud"] * 240}
    yield from keys("json monitor", l2d.monitor(run, log))

    run, cases = FORMAT_2 / "outcomes/run", expected_of(FORMAT_2 / "outcomes")["cases"]
    answers = {"case": cases["case"], "sure_small": [0.9] * len(cases["case"])}
    yield from columns("queue", l2d.predict(run, cases, answers=answers), cases)

    for kind in ("given-label", "outcomes"):
        model = onnx.load(l2d.export(FORMAT_2 / kind / "run", out="model.onnx"))
        yield from (f"onnx input {each.name}" for each in model.graph.input)
        yield from (f"onnx output {each.name}" for each in model.graph.output)
        facts = {each.key: json.loads(each.value) for each in model.metadata_props}
        yield from keys("onnx metadata", facts)


def served_surface():
    """The routes, their replies and the log. It writes in the working folder."""
    from l2d.serving.app import make_app

    for kind in ("consult", "outcomes"):
        cases, store = expected_of(FORMAT_2 / kind)["cases"], f"{kind}.db"
        rows = [dict(zip(cases, row, strict=True)) for row in zip(*cases.values(), strict=True)]
        run = l2d.load_run(FORMAT_2 / kind / "run")
        service = clients.service_of(run, store, explore=0.1, audit=0.1)
        client = clients.client_at(make_app(service, None))
        case, expert = rows[0]["case"], run.experts[0]
        for method, path, body in [
            ("PUT", "/v1/roster", {"roster": [{"expert": expert, "capacity": 9, "price": 0.01}]}),
            ("POST", "/v1/decisions", {"cases": rows}),
            ("POST", "/v1/decisions", {"cases": [{"id": "no columns"}]}),
            (
                "POST",
                "/v1/answers",
                {"answers": [{"id": case, "expert": expert, "answer": "fine"}]},
            ),
            ("POST", "/v1/labels", {"labels": [{"id": case, "label": "fine"}]}),
            ("GET", "/v1/roster", None),
            ("GET", "/healthz", None),
        ]:
            reply = client.request(method, path, json=body)
            yield from keys(f"served {method} {path} {reply.status_code} reply", reply.json())
        for path, operations in client.get("/openapi.json").json()["paths"].items():
            yield from (f"served {method.upper()} {path}" for method in operations)
        shown = re.findall(r"^# TYPE (l2d_\w+)", client.get("/metrics").text, re.MULTILINE)
        yield from (f"served metric {name}" for name in shown if not name.endswith("_created"))
        service.close()
        roles = [*cases, "who", "said", "truth"]
        roles += [f"{role}_{name}" for role in ("right", "cost", "sure") for name in run.experts]
        yield from (f"served {each}" for each in columns("log", l2d.log(store), roles))


@functools.cache
def shown_words():
    """Those in the code of the user docs, inline or in blocks."""
    pages = [HERE.parent / "README.md", *(HERE.parent / "docs").glob("*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages if page.stem != "architecture")
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL))))


def is_shown(name):
    """Whether the docs show the last word of a pinned name. Commands and parts are all listed."""
    if not name.startswith(("l2d.", "json", "column", "served", "onnx")):
        return True
    words = re.findall(r"\w+", re.sub(r"(=.*| at \d+)\)$|\.__init__|_\*$", "", name))
    return words[-1] in shown_words() or name.endswith("_*")


@pytest.mark.parametrize("served", [False, True], ids=["offline", "served"])
def test_the_public_surface_is_the_pinned_one(served):
    if served:
        pytest.importorskip("fastapi", reason="needs the extra serve")
    everything = json.loads((HERE / "public.json").read_bytes())
    pinned = {name for name in everything if name.startswith("served ") == served}
    now = set(served_surface() if served else surface())
    assert sorted(pinned - now) == [], "programs rely on these; put them back"
    assert sorted(filter(is_shown, now - pinned)) == [], "run: python tests/test_promises.py"
    assert sorted(pinned - set(filter(is_shown, pinned))) == [], "the docs no longer show these"


def test_no_users_name_is_pinned():
    names = "ann|bob|zoë|small|large|fine|fraud|region|amount|north|week of|aurc"
    everything = json.loads((HERE / "public.json").read_bytes())
    outputs = [each for each in everything if each.startswith(("json", "column", "served", "onnx"))]
    assert [each for each in outputs if re.search(rf"[ ._]({names})\b", each)] == []


if __name__ == "__main__":
    path = HERE / "public.json"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        names = {*json.loads(path.read_bytes()), *filter(is_shown, [*surface(), *served_surface()])}
    path.write_text(json.dumps(sorted(names), indent=0) + "\n")
