"""What a release promises: its run folders still open, and its public names still exist.

`python tests/test_promises.py` adds new public names to public.json. It never removes one.
"""

import dataclasses
import inspect
import json
import shutil
from pathlib import Path

import pytest
import typer

import l2d
import l2d.testing
from l2d.cli.main import app
from l2d.parts import factory
from l2d.settings import presets, specs
from l2d.settings.config import Config

HERE = Path(__file__).parent
FIXTURES = sorted(path.parent for path in HERE.glob("fixtures/*/*/expected.json"))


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
        return test
    return {key: without_prose(value) for key, value in test.items() if key not in prose}


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_run_opens_evaluates_and_predicts(fixture):
    shutil.copytree(fixture, "copy")
    run, expected = l2d.load_run("copy/run"), json.loads((fixture / "expected.json").read_bytes())
    assert len(run.history) == run.config["epochs"]
    assert_holds(l2d.evaluate(run)["test"], without_prose(run.metrics["test"]))
    budget = l2d.evaluate(run, rule="budget:0.2")["test"]["system_accuracy"]
    assert budget == pytest.approx(expected["accuracy under budget:0.2"])
    queue = l2d.predict(run, expected["cases"])
    assert_holds({name: column.tolist() for name, column in queue.items()}, expected["queue"])
    assert l2d.compare("copy").rows[0]["n"] == 1


def test_there_is_a_stored_run_of_each_kind():
    assert {"simulated", "table", "given", "frozen"} <= {path.name for path in FIXTURES}


def parameters(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = f" at {position}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        default = "" if each.default is each.empty else f"={each.default!r}"
        if each.name != "self":
            yield f"{name}({each.name}{default}{place})"


def keys(name, value):
    """The paths of a JSON value's keys. Those under `experts` and `classes` are users' names."""
    if isinstance(value, list):
        for each in value:
            yield from keys(name, each)
    for key, each in value.items() if isinstance(value, dict) else ():
        named_by_users = name.endswith((".experts", ".classes", "_to", ".group", ".loads"))
        path = f"{name}.{'*' if named_by_users else key}"
        yield path
        yield from keys(path, each)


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
            for key, member in members.items():
                made_by_users = key == "__init__" and name not in ("Comparison", "Registry", "Run")
                if made_by_users or not (key.startswith(("_", "set_")) or key == "kind"):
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


def test_the_public_surface_is_the_pinned_one():
    pinned, now = set(json.loads((HERE / "public.json").read_bytes())), set(surface())
    assert sorted(pinned - now) == [], "programs rely on these; put them back"
    assert sorted(now - pinned) == [], "make these private, or run: python tests/test_promises.py"


if __name__ == "__main__":
    path = HERE / "public.json"
    path.write_text(
        json.dumps(sorted({*json.loads(path.read_bytes()), *surface()}), indent=0) + "\n"
    )
