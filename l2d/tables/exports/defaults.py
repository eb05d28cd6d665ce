"""The roles that an export's layout settles, as settings below the user's own."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from l2d.core.files import Json, existing_file, files_of, short_name
from l2d.core.progress import log
from l2d.core.settings.config import ROLES
from l2d.data.names import key
from l2d.tables.exports.export import Export
from l2d.tables.exports.reading import open_export, well_formed
from l2d.tables.json_records import JsonFile, is_json


def export_roles(source: Any, chosen: Mapping[str, Any]) -> Json:
    """Empty unless the files are all one tool's. No default takes a column that `chosen` names."""
    files = files_of(source)
    if (export := _joined(files, _names(chosen, *ROLES))) is None:
        return {}
    replies = _names(chosen, "answer", "outcome")
    with well_formed(export.path, export.tool):
        roles = export.roles() | {"text": export.text()}
        if chosen.get("reviews") is not None or any(map(export.is_input, replies)):
            roles |= {"reviewer": None, "ignore": None}  # The answers are not the tool's.
        elif not replies:
            roles |= export.replies()
    left = {role: name for role, name in roles.items() if name and role not in chosen}
    left = {role: name for role, name in left.items() if key(name) not in export.named}
    if left:
        flags = shlex.join(word for role, name in left.items() for word in (f"--{role}", name))
        name = short_name(files if len(files) > 1 else files[0])
        log.info(f"Read {name} as {export.tool}'s, with {flags}")
    return left


def _names(chosen: Mapping[str, Any], *roles: str) -> list[str]:
    values = (chosen.get(role) for role in roles)
    lists = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [name for each in lists for name in each if isinstance(name, str)]


def _joined(files: list[str], named: list[str]) -> Export | None:
    """All the files' records as one export."""
    parts: list[Export] = []
    for path in map(Path, files):
        part = open_export(JsonFile(existing_file(path)), named) if is_json(path) else None
        if part is None or (parts and part.tool != parts[0].tool):
            return None
        parts.append(part)
    records = [record for part in parts for record in part.records]
    return type(parts[0])(parts[0].path, records, named) if parts else None
