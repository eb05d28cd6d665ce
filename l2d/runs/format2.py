"""Format 2 as format 3, migrated in memory. Its files are never rewritten."""

import numpy as np

from l2d.core.files import Json
from l2d.runs.heldout import Arrays, Names


def header(stored: Json, finished: bool) -> Json:
    """A run with no model had two classes all the same, and a price of 0 stood for none.

    The digests of its parts' code are another release's, and must not keep it from resuming.
    """
    if not finished:
        stored = stored | {"hashes": stored["hashes"] | {"source": {}}}
    config, task = stored["config"], stored["task"]
    roster = config.get("roster")
    if isinstance(roster, list):
        roster = [seat | {"price": seat.get("price") or None} for seat in roster]
    task = task | {"classes": task["classes"] if task.get("has_model", True) else []}
    return stored | {"config": config | {"roster": roster}, "task": task}


def model(stored: Json, config: Json, arrays: Arrays, names: Names) -> Json:
    """The schema was spread over a table's encoder, which did not keep a confidence's scale."""
    if (table := stored.get("table")) is not None:
        features, own = table["features"], table.get("model_label")
        numbers = [each["name"] for each in features if each["kind"] == "number"]
        if own and own["confidence"]:
            own = own | {"scales": _scales(arrays[f"test/numbers/{own['confidence']}"])}
        schema = {
            "numbers": numbers,
            "categories": [each["name"] for each in features if each["kind"] == "category"],
            "text": config["text"],
            "image": config["image"],
            "probs": table["probs"],
            "model_label": own,
            "marks": dict.fromkeys(numbers if table["commas"] else (), "comma"),
        }
        rows = len(names["training_ids"]) or len(arrays["test/rows"])
        profiles = {name: {"rows": rows} | each for name, each in table["profiles"].items()}
        table = {"mistakes": []} | table | {"schema": schema, "profiles": profiles}
    if (ensemble := stored.get("blend")) is not None:  # Every member was a graph.
        ensemble = ensemble | {"linear": [None] * len(ensemble["classes"])}
    return stored | {"table": table, "ensemble": ensemble}


def held_out(arrays: Arrays, names: Names) -> tuple[Arrays, Names]:
    return {n.replace("answers/chance", "answers/propensity"): a for n, a in arrays.items()}, names


def _scales(confidences: np.ndarray) -> list[str]:
    """Any scale is taken. Only 0 fits two, and was a logarithm if the stored ones were round."""
    logs = np.log(confidences[(confidences > 0) & (confidences < 1)])
    were_logs = len(logs) and np.allclose(logs, logs.round(8), rtol=0, atol=1e-13)
    others = ["probability", "per cent"]
    return ["logarithm", *others] if were_logs else [*others, "logarithm"]
