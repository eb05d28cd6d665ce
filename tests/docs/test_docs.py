"""The manual's commands and code run as written.

A block after `<!-- file: NAME -->` is saved under that name; one after `<!-- not run -->` is left.
A `text` block is a passage of what the last `sh` block printed, or after `<!-- from: NAME -->` of
that file. In it, […] stands for a cut.
"""

import contextlib
import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import queues
from marks import slow

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:<!-- ([^>]*) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)
QUICK = ("export", "language-models", "python", "study")
SLOW = (
    *("bench", "check", "compare", "exports", "guide", "monitoring", "plugins"),
    *("results", "serving", "sweeps", "truths", "vision", "working-day"),
)
GUIDES = [
    "README.md",
    *(f"docs/{name}.md" for name in QUICK),
    *(slow(f"docs/{name}.md") for name in SLOW),
]
WORD = re.compile(r"[-+]?\d+(?:\.\d+%?|%)|\w+|\S")
POINTS = re.compile(r"[-+]?[\d.]+%|[-+]\d+\.\d")
DECIMAL = re.compile(r"[-+]?\d+\.\d+")
# An older scikit-learn grows other trees, so `make test-lowest` allows more.
POINTS_OFF = float(os.environ.get("L2D_TEST_POINTS_OFF", "1"))


def alike(shown, real, points):
    """Words and counts must be equal. Other figures vary by processor: a percentage or a lead may
    be off by so many points, and any other decimal by 3% of itself."""
    for kind, tolerance in ((POINTS, {"abs": points}), (DECIMAL, {"rel": 0.03})):
        if kind.fullmatch(shown) and kind.fullmatch(real) and ("%" in shown) == ("%" in real):
            return float(shown.rstrip("%")) == pytest.approx(float(real.rstrip("%")), **tolerance)
    return shown == real


def shows(shown, real, points=POINTS_OFF):
    """Whether the passages between cuts are all in `real`, in order, however lines are wrapped."""
    rest, *passages = (
        WORD.findall(re.sub("─+", "─", text)) for text in (real, *shown.split("[…]"))
    )
    same = partial(alike, points=points)
    for passage in passages:
        starts = range(len(rest) - len(passage) + 1)
        start = next((i for i in starts if all(map(same, passage, rest[i:]))), None)
        if start is None:
            return False
        rest = rest[start + len(passage) :]
    return True


def output_of(*command):
    ended = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    assert ended.returncode == 0, ended.stdout
    return ended.stdout


@pytest.fixture
def shell(cli):
    """Runs a line of a guide for its output. A server takes a free port, which stands for 8000."""
    addresses = []

    def located(text):
        return text.replace("http://127.0.0.1:8000", addresses[-1]) if addresses else text

    def run(program, *words):
        if words[-1] == "&":
            pytest.importorskip("fastapi", reason="needs the extra serve")
            addresses.append(servers.enter_context(queues.served(*words[1:-1]))[1])
            return ""
        if program == "curl":
            if not shutil.which("curl"):
                pytest.skip("needs curl")
            words = list(map(located, words))
            return output_of("curl", "-sS", "--fail-with-body", "--noproxy", "*", *words)
        if program == "python":
            return output_of(sys.executable, *words)
        ended = cli(*words)
        assert (program, ended.code) == ("l2d", 0), ended.err
        return ended.out

    run.located = located
    with contextlib.ExitStack() as servers:
        yield run


@pytest.mark.parametrize("page", GUIDES)
def test_a_guide_runs_as_written(page, shell):
    for folder in ("docs/example", "experiments/results"):
        shutil.copytree(ROOT / folder, folder)
    names, ran, printed = {}, 0, ""
    for mark, language, text in BLOCK.findall((ROOT / page).read_text("utf-8")):
        if mark.startswith("file: "):
            Path(mark.removeprefix("file: ")).write_text(text)
        elif not mark and language == "python":
            exec(shell.located(text), names)
            ran += 1
        elif not mark and language == "sh":
            printed = ""
            for line in re.sub(r"\\\n|\n(?= )", "", text).splitlines():
                words = shlex.split(line, comments=True)
                printed += shell(*(path for word in words for path in glob.glob(word) or [word]))  # noqa: PTH207
                ran += 1
        elif mark.startswith("from: "):
            held = Path(mark.removeprefix("from: ")).read_text("utf-8")[:5000]
            assert shows(text, held), f"{page} shows\n{text}\nbut the file begins\n{held}"
        elif not mark and language == "text":
            assert shows(text, printed), f"{page} shows\n{text}\nbut this was printed:\n{printed}"
    assert ran


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("It helped: 94.9% of\n600 cases, +15.4", True),
        ("It helped: 94.1% […] +16.0 ── P5000, 0.73 […]", True),
        ("It harmed", False),
        ("It helped: 93.5%", False),
        ("It helped: 94.9 of", False),
        ("of 601 cases", False),
        ("cases, -15.4", False),
        ("P5001", False),
        ("P5000, 0.70", False),
        ("It helped: 600 cases", False),
        ("600 cases […] It helped", False),
        ("0.744 and more", False),
    ],
)
def test_shown_output_may_differ_only_by_cuts_and_slightly_in_its_figures(shown, expected):
    real = "It helped: 94.9% of 600 cases, +15.4\n─────\nP5000,0.744\n"
    assert shows(shown, real, points=1) == expected


def test_the_tutorial_shows_the_example_plugins_own_code():
    tutorial = (ROOT / "docs/plugins.md").read_text("utf-8")
    for name in ("loss.py", "__init__.py"):
        assert (ROOT / "docs/example-plugin/l2d_example" / name).read_text("utf-8") in tutorial
