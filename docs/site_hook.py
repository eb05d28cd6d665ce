"""The MkDocs hook that lets pages link as they do in the repository.

The README, the changelog and a list of the example files become pages. A link to any other file
that the site lacks becomes its path, as code.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ADDED = {"overview.md": "README.md", "changelog.md": "CHANGELOG.md"}
# Code comes first, so that what looks like a link within it is passed over.
CODE_OR_LINK = re.compile(
    r"(?P<ticks>`+).*?(?P=ticks)"
    r"|(?P<open>!?\[)(?P<text>[^\[\]]*)\]\((?P<path>[\w.][\w./-]*)(?P<anchor>#[^)]*)?\)",
    re.DOTALL,
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.docs_dir).parent
    for name, source in ADDED.items():
        files.append(File.generated(config, name, abs_src_path=str(root / source)))
    examples = [
        Path(file.src_uri).name
        for file in files
        if file.src_uri.startswith("example/") and file.inclusion.is_included()
    ]
    listing = "# Example files\n\nThe guides read these from `docs/example`.\n\n"
    listing += "".join(f"- [{name}]({name})\n" for name in examples)
    files.append(File.generated(config, "example/index.md", content=listing))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if page.file.abs_src_path is None:
        return markdown
    docs, folder = Path(config.docs_dir).resolve(), Path(page.file.abs_src_path).parent
    on_site = {
        Path(file.abs_src_path).resolve(): file.src_uri
        for file in files
        if file.abs_src_path and file.inclusion.is_included()
    }
    on_site[docs / "example"] = "example/index.md"

    def relink(link: re.Match[str]) -> str:
        if not link["path"]:
            return link[0]
        target = (folder / link["path"]).resolve()
        if target in on_site:
            path = os.path.relpath(on_site[target], Path(page.file.src_uri).parent)
            return f"{link['open']}{link['text']}]({path}{link['anchor'] or ''})"
        if not target.exists():
            return link[0]  # MkDocs reports it.
        path = target.relative_to(docs.parent).as_posix()
        names_it = link["text"].strip("`/") in (path, target.name)
        return f"`{path}`" if names_it else f"{link['text']} (`{path}`)"

    return CODE_OR_LINK.sub(relink, markdown)


def on_page_content(html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """A bar in a table's cell must be escaped, and within code MkDocs leaves the backslash in."""
    return re.sub(r"<td.*</td>", lambda cell: cell[0].replace("\\|", "|"), html)
