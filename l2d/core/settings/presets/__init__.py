"""Named recipes, one YAML file each. A file's first line says what it is for."""

from pathlib import Path
from typing import Any

from l2d.core.errors import unknown
from l2d.core.files import read_yaml

_FOLDER = Path(__file__).parent


def summaries() -> dict[str, str]:
    """Each preset's name and summary."""
    texts = {path.stem: path.read_text("utf-8") for path in sorted(_FOLDER.glob("*.yaml"))}
    return {name: text.partition("\n")[0].removeprefix("# ") for name, text in texts.items()}


def load(name: str) -> dict[str, Any]:
    """The settings of a preset."""
    if name not in summaries():
        raise unknown("preset", name, summaries())
    return read_yaml(_FOLDER / f"{name}.yaml")
