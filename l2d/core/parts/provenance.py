"""A digest of a part's source, so that runs from before and after an edit are told apart."""

import ast
import hashlib
import importlib.util
import io
import sys
import tokenize
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from l2d.core.parts.base import Part

_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef


@cache
def source_hash(cls: Any) -> str:
    """Covers the code of the modules that define `cls`, and of their imports from the same
    package or folder. Comments, docstrings and blank lines do not count."""
    return hashlib.sha256(b"\0".join(sorted(map(_code, _sources(cls))))).hexdigest()[:16]


def _code(source: bytes) -> bytes:
    """Cut from the text, since a dump of the syntax tree differs between versions of Python."""
    lines = importlib.util.decode_source(source).split("\n")
    for token in tokenize.tokenize(io.BytesIO(source).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node):
            first, last = node.body[0].lineno, node.body[0].end_lineno or 0
            lines[first - 1 : last] = [""] * (last - first + 1)
    return "\n".join(line.rstrip() for line in lines if line.strip()).encode()


def _sources(cls: Any) -> list[bytes]:
    queue = [sys.modules.get(base.__module__) for base in cls.__mro__ if issubclass(base, Part)]
    sources: dict[str, bytes] = {}
    for module in queue:
        if module is None or module.__name__ in sources or not (path := _file(module)):
            continue
        sources[module.__name__] = source = path.read_bytes()
        imported = filter(None, map(sys.modules.get, _imports(source, module)))
        queue += [other for other in imported if _home(other) == _home(module)]
    return list(sources.values())


def _file(module: ModuleType) -> Path | None:
    path = Path(getattr(module, "__file__", None) or "")
    ours = module.__name__.partition(".")[0] == "l2d"
    return path if path.suffix == ".py" and path.is_file() and not ours else None


def _home(module: ModuleType) -> object:
    """The module's top package, or the folder of one that is in none."""
    path = _file(module)
    return (module.__package__ or "").partition(".")[0] or (path and path.parent)


def _imports(source: bytes, module: ModuleType) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
            name = "." * node.level + (node.module or "")
            yield (base := importlib.util.resolve_name(name, module.__package__))
            yield from (f"{base}.{alias.name}" for alias in node.names)
