"""The files of a run folder. The manifest is written last, and marks the run as finished."""

FORMAT = 1

HEADER = "run.json"
CHECKPOINT = "checkpoint.safetensors"
WEIGHTS = "weights.safetensors"
HELDOUT = "heldout.safetensors"
CASES = "cases.json"
HISTORY = "history.json"
METRICS = "metrics.json"
MANIFEST = "manifest.json"
FIRST_STAGE = "first-stage"

FINISHED_FILES = (HEADER, WEIGHTS, HELDOUT, CASES, HISTORY, METRICS)
