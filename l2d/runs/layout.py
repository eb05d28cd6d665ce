"""The files of a run folder. The manifest is written last, and marks the run as finished."""

FORMAT = 3

HEADER = "run.json"
CHECKPOINT = "checkpoint.safetensors"
MODEL = "model.json"
WEIGHTS = "weights.safetensors"
GRAPH = "classifier-{}.onnx"
HELDOUT = "heldout.safetensors"
CASES = "cases.json"
HISTORY = "history.json"
METRICS = "metrics.json"
MANIFEST = "manifest.json"
FIRST_STAGE = "first-stage"

IN_EVERY_RUN = (HEADER, HELDOUT, CASES, HISTORY, METRICS)
