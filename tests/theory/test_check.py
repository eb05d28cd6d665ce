"""The settings, output and pictures of `l2d.check` and `l2d check`."""

import json
import subprocess
import sys

import numpy as np
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

import l2d
from l2d.cli.check import check
from l2d.theory.distributions import draw
from l2d.theory.landscapes import margin_cases, margins, simplex_map
from l2d.theory.risk import Risk


def run(line):
    app = typer.Typer()
    app.command()(check)
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


@pytest.mark.parametrize(("classes", "experts"), [(2, 0), (3, 2), (7, 1)])
def test_drawn_distributions_keep_to_their_family(classes, experts):
    dominant, aligned = (draw(classes, experts, each, 60, 0) for each in ("dominant", "aligned"))
    for drawn in (dominant, aligned):
        assert drawn.eta.sum(1) == pytest.approx(1)
        assert drawn.eta.min() >= 0
        assert ((drawn.accuracy >= 0) & (drawn.accuracy <= 1)).all()
        tables = np.hstack([drawn.eta, *drawn.accuracy.transpose(1, 0, 2)])
        assert len(np.unique(tables, axis=0)) == len(drawn) > 40
    assert dominant.eta.max(1).min() >= 0.51
    for eta, team in zip(aligned.eta, aligned.accuracy.sum(1), strict=True):
        assert team[eta == eta.max()] == pytest.approx(team.max())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": 1}, "classes must be a whole number, 2 or more"),
        ({"classes": 2.5}, "classes must be a whole number"),
        ({"experts": -1}, "experts must be a whole number, 0 or more"),
        ({"seed": -1}, "seed must be"),
        ({"within": "dominent"}, "Did you mean 'dominant'"),
        ({"distributions": 0}, "distributions must be"),
        ({"distributions": 10**9}, "Ask for fewer"),
        ({"classes": 100}, "out of reach"),
        ({"experts": 10**9}, "out of reach"),
        ({"out": __file__}, "is a file"),
        ({"surrogate": "realizable", "experts": 2}, "exactly one expert"),
        ({"surrogate": "lovva"}, "Did you mean 'lova'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(l2d.InputError, match=message):
        l2d.check(**{"surrogate": "ova"} | settings)


@pytest.mark.slow
def test_json_is_the_librarys_result_and_follows_the_seed():
    printed = json.loads(run("ova:square --classes 4 --distributions 20 --seed 3 --json"))
    spec = {"ova": {"phi": "square"}}
    assert printed == l2d.check(spec, classes=4, distributions=20, seed=3)
    other = l2d.check(spec, classes=4, distributions=20, seed=4)
    assert printed["system"] != other["system"]


def test_the_text_gives_both_verdicts_and_the_tolerances():
    text = run("lova:2 --within aligned --distributions 30")
    assert "Classifier: none found in 30 distributions" in text
    assert "System under argmax: a counterexample" in text
    assert "where Bayes picks expert 0" in text
    assert "regret of 0.02, and risks within 1e-06 are equal" in text
    assert "proved" not in text


def test_the_command_loads_no_heavy_library_until_it_runs():
    code = "import sys, l2d.cli.check; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "pydantic", "matplotlib"} & set(loaded)


@pytest.mark.slow
def test_pictures_are_written_whatever_the_loss_is_called(tmp_path):
    class Labelled(type(l2d.create("surrogate", "lova"))):
        def __init__(self, alpha: float = 1.0, *, label: str = ""):
            super().__init__(alpha, phi="square")

    folder = tmp_path / "new"
    result = l2d.check(Labelled(label=r"$\oops{$"), experts=0, distributions=10, out=folder)
    expected = [folder / f"{name}.png" for name in ("calibration", "simplex", "margin")]
    assert result["pictures"] == list(map(str, expected))
    assert set(folder.iterdir()) == set(expected)
    for path in expected:
        with Image.open(path) as picture:
            assert len(picture.getcolors(2**24)) > 50


def test_only_the_pictures_that_apply_are_written(tmp_path):
    l2d.check("softmax", classes=2, experts=0, distributions=10, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["calibration.png"]


def test_the_simplex_ties_where_the_ova_hinge_has_no_dominant_class():
    cells = simplex_map(Risk(l2d.create("surrogate", "ova:hinge"), 3, 0), np.zeros((0, 3)), 0, 8)
    eta = cells.corners.mean(1)
    dominant, even = eta.max(1) > 0.5, np.ptp(eta, axis=1) < 1e-9
    assert (cells.decision == eta.argmax(1))[dominant].all()
    assert (cells.decision == -1)[~dominant & ~even].all()
    assert (cells.wrong == (~dominant & ~even)).all()


def test_margins_skip_the_alphas_that_a_loss_refuses():
    cases = next(iter(margin_cases(3, 1).values()))
    found = margins(l2d.create("surrogate", "realizable"), cases, np.array([0, 0.5, 2]))
    assert list(found) == [0.5]
