"""Format 1, migrated in memory. Its files are never rewritten."""

import numpy as np

from l2d.data.feedback import Answers
from l2d.data.names import key
from l2d.runs.heldout import Arrays, Names, prefixed
from l2d.runs.stored import Json
from l2d.settings.config import Config


def header(stored: Json) -> Json:
    """Settings that came later get the values that describe what format 1 did."""
    later = Config().model_dump(mode="json")
    doubts = stored["recipe"].get("table", {}).get("warnings", [])
    return stored | {"config": later | stored["config"], "doubts": doubts}


def model(stored_header: Json) -> Json:
    """Format 1 described its model in the header, as a recipe."""
    recipe, task = stored_header["recipe"], stored_header["task"]
    table = recipe.get("table")
    if table is not None:
        embedding = table["embedding"] | {"whole_images": False}
        table |= {"classes": task["classes"], "embedding": embedding}
    return {"task": task, "table": table, "scaling": recipe.get("given")}


def held_out(arrays: Arrays, names: Names, label: str | None) -> tuple[Arrays, Names]:
    """Format 1 stored answers densely, and kept the label's column among a case's groups."""
    answers = Answers.from_dense(arrays["answers"]).arrays()
    labels = key(f"groups/{label}") if label else None
    columns = {name: values for name, values in names.items() if key(name) != labels}
    return arrays | prefixed("answers", answers), {"columns": columns, "chances": None}


def counts(arrays: Arrays) -> np.ndarray:
    """Format 1 knew no answer that is no decision."""
    return np.pad(arrays["confusion"], ((0, 0), (0, 0), (0, 1)))
