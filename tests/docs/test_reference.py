"""The generated pages have not drifted, and hold each docstring whole."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

import l2d
import l2d.testing
from l2d.cli.listing import part_details
from l2d.core.settings import presets

DOCS = Path(__file__).parents[2] / "docs"
GENERATOR = runpy.run_path(str(DOCS / "make_reference.py"))
PARTS = [entry for entry in l2d.list_parts() if entry.plugin == "l2d"]


def words(text):
    return " ".join(re.findall(r"\w+", text.replace("```pycon", "")))


@pytest.mark.parametrize("name", ["reference", "api", "leaderboard"])
def test_a_generated_page_is_current(name):
    assert (DOCS / f"{name}.md").read_text("utf-8") == GENERATOR[name](), "run: make reference"


def test_every_public_name_has_its_whole_docstring():
    page = GENERATOR["api"]()
    public = {name: getattr(l2d, name) for name in l2d.__all__}
    public["testing.check_part"] = l2d.testing.check_part
    assert sorted(re.findall(r"(?m)^### `l2d\.(.*)`", page)) == sorted(public)
    del public["hookimpl"]
    shown = words(page)
    for value in (*public.values(), l2d.Router.answer, l2d.Queue.confidence, l2d.Metric.validate):
        assert words(inspect.getdoc(value)) in shown


def test_every_part_has_its_whole_docstring():
    shown = words(GENERATOR["reference"]())
    assert [each.name for each in PARTS if words(part_details(each)["doc"]) not in shown] == []


def test_a_presets_summary_is_not_cut_at_the_end_of_its_line():
    assert [text for text in presets.summaries().values() if not text.endswith(".")] == []


def test_a_docstring_becomes_prose_a_list_and_code():
    docstring = """A bound after Verma et al. (2023), e.g. on the
    error: that of the kept cases.

    error, label: the largest share, which goes
        on: here.
    seed: any.
    Returns the bound, on
    two lines.

    >>> if True:
    ...     print("a: b")
    a: b
    """
    assert GENERATOR["markdown"](inspect.cleandoc(docstring).strip()).split("\n\n") == [
        "A bound after Verma et al. (2023), e.g. on the\nerror: that of the kept cases.",
        "- `error`, `label`: the largest share, which goes on: here.\n- `seed`: any.",
        "Returns the bound, on\ntwo lines.",
        '```pycon\n>>> if True:\n...     print("a: b")\na: b\n```',
    ]
