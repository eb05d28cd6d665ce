"""Format 2 as format 3, migrated in memory. Its files are never rewritten."""

from l2d.runs.heldout import Arrays, Names
from l2d.runs.stored import Json


def model(stored: Json) -> Json:
    return stored | {"ensemble": stored.get("blend")}


def held_out(arrays: Arrays, names: Names) -> tuple[Arrays, Names]:
    return {
        name.replace("answers/chance", "answers/propensity"): each for name, each in arrays.items()
    }, names
