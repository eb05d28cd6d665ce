"""Format 1, migrated in memory. Its files are never rewritten."""

import numpy as np

from l2d.core.settings.config import Config
from l2d.data.feedback import Answers
from l2d.data.names import key
from l2d.runs.heldout import Arrays, Names, prefixed
from l2d.runs.stored import Json


def header(stored: Json) -> Json:
    """Settings that came later get the values that describe what format 1 did."""
    later = Config(learner="network").model_dump(mode="json")
    doubts = stored["recipe"].get("table", {}).get("warnings", [])
    return stored | {"config": later | stored["config"], "doubts": doubts}


def model(stored_header: Json) -> Json:
    """Format 1 described its model in the header, as a recipe."""
    recipe, task = stored_header["recipe"], stored_header["task"]
    table = recipe.get("table")
    if table is not None:
        embedding = table["embedding"] | {"whole_images": False}
        table |= {"classes": task["classes"], "embedding": embedding}
    return {
        "task": task,
        "shape": task["input_shape"],
        "table": table,
        "scaling": recipe.get("given"),
    }


def held_out(arrays: Arrays, names: Names, label: str | None) -> tuple[Arrays, Names]:
    """Format 1 stored answers densely, knew none that is no decision, and had no chances.

    It kept the label's column among the groups, which are of the cases alone.
    """
    counts = np.pad(arrays["confusion"], ((0, 0), (0, 0), (0, 1)))
    labels, splits = key(f"groups/{label}") if label else None, {}
    for split, stored in names["splits"].items():
        answers = Answers.from_dense(arrays[f"{split}/answers"])
        arrays = arrays | prefixed(f"{split}/answers", answers.arrays())
        columns = {name: values for name, values in stored.items() if key(name) != labels}
        splits[split] = {"columns": columns, "chances": None}
    moved = {"training_ids": names["training_ids"], "test": splits.pop("test")}
    evidence = prefixed("evidence", arrays | {"counts": counts})
    return arrays | evidence, moved | {"evidence": splits | {"account": {}}}
