"""Format 1, migrated in memory. Its files are never rewritten."""

from dataclasses import replace

import numpy as np

from l2d.core.files import Json
from l2d.core.settings.config import Config
from l2d.data.feedback import Answers
from l2d.data.heldout import HeldOut
from l2d.data.names import key
from l2d.data.propensities import fit_propensities, traits_of
from l2d.runs.heldout import Arrays, Names, prefixed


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
        table["profiles"] = {each["name"]: _profile(each) for each in table["features"]}
    shape, scaling = task["input_shape"], recipe.get("given")
    return {"task": task, "shape": shape, "table": table, "scaling": scaling}


def _profile(feature: Json) -> Json:
    """Format 1 kept only what encoding needs. That shows a column gone empty or far astray."""
    marks = [0.3] * (len(feature.get("values", ())) + 1)
    if feature["kind"] == "number":
        marks = (feature["mean"] + feature["spread"] * np.linspace(-1, 1, 11)).tolist()
    empty = float(feature.get("gaps", True))
    return {"rows": 0, "empty": empty, "repeats": 1, "steady": True, "marks": marks, "below": []}


def held_out(arrays: Arrays, names: Names, label: str | None) -> tuple[Arrays, Names]:
    """Format 1 stored answers densely, knew none that is no decision, and had no propensities.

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


def with_propensities(held: HeldOut) -> HeldOut:
    """Held-out cases with the propensities that their groups and their estimates show."""
    cases = held.cases
    groups = [each.codes[:, None] == np.arange(len(each.names)) for each in cases.groups.values()]
    traits = traits_of(cases, np.hstack([np.empty((len(cases), 0)), *groups]), held.estimates)
    propensities = fit_propensities(traits, held.feedback, cases.units, None)
    return replace(held, feedback=replace(held.feedback, propensities=propensities))
