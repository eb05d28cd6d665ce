"""The site builds strictly, stands alone, and shows each page as the repository does."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

pytest.importorskip("mkdocs", reason="needs the extra docs")

ROOT = Path(__file__).parents[2]
PAGES = {f"{page.stem}.html": page for page in sorted((ROOT / "docs").glob("*.md"))}
PAGES |= {"overview.html": ROOT / "README.md", "changelog.html": ROOT / "CHANGELOG.md"}


def build(root, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", site]
    return subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8")


def html(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    ended = build(ROOT, folder)
    assert ended.returncode == 0, ended.stderr
    return folder


def test_a_stray_page_and_each_kind_of_broken_link_fail_the_build(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    for name in ("mkdocs.yml", "README.md", "CHANGELOG.md"):
        shutil.copy(ROOT / name, tmp_path)
    links = ["gone.md", "guide.md#gone", "#lost", "../l2d/gone.py", "../gone", "/guide.md"]
    text = " ".join(f"[link]({link})" for link in [*links, "../CHANGELOG.md#gone"])
    (tmp_path / "docs/stray.md").write_text(text)
    ended = build(tmp_path, "site")
    warnings = [line for line in ended.stderr.splitlines() if line.startswith("WARNING")]
    assert ended.returncode != 0
    assert any('not included in the "nav"' in line for line in warnings)
    for link in (*links, "changelog.md#gone"):
        assert any("stray.md" in line and f"'{link}'" in line for line in warnings), link


@pytest.mark.slow
def test_nothing_loads_from_another_host(site):
    for page in site.rglob("*.html"):
        loaded = [tag.get("src") or tag["href"] for tag in html(page).select("[src], link[href]")]
        assert [address for address in loaded if "//" in address] == []


def test_the_search_covers_guides_commands_and_python(site):
    index = json.loads((site / "search/search_index.json").read_bytes())
    places = {each["location"] for each in index["docs"]}
    assert {"guide.html", "reference.html#l2d-train", "api.html#l2dpromise"} <= places


def test_the_examples_can_be_downloaded_and_the_build_scripts_cannot(site):
    listed = {link["href"] for link in html(site / "example/index.html").select("article li a")}
    assert listed >= {"day.py", *(path.name for path in (ROOT / "docs/example").glob("*.csv"))}
    assert [*site.glob("*.py"), *site.rglob("generate.py"), *site.rglob("*.pyc")] == []


def test_a_link_out_of_the_docs_leads_to_a_page_or_shows_its_path(site):
    page = html(site / "architecture.html").article
    assert page.find("a", href="changelog.html")
    assert page.find("code", string="tests/public.json")
    assert html(site / "overview.html").article.find("a", href="guide.html")


def test_a_bar_in_a_table_has_no_backslash(site):
    assert html(site / "reference.html").find("code", string="--dataset SPEC|PATH")


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_the_structure_that_commonmark_gives_it(name, site):
    """MkDocs wants a blank line before a list or a table, and four spaces to nest."""
    commonmark = MarkdownIt().enable("table").render(PAGES[name].read_text("utf-8"))
    tags = "h1, h2, h3, h4, p, li, tr, th, td, pre, blockquote, img, em, strong"
    expected, built = (
        [(tag.name, len(tag.find_parents("li"))) for tag in page.select(tags)]
        for page in (BeautifulSoup(commonmark, "html.parser"), html(site / name).article)
    )
    assert built == expected
