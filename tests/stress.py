"""Kill commands at random moments: `python tests/stress.py [KILLS [TRIAL...]]`.

It takes several minutes, so `make test-all` runs it with few kills. It ends with an AssertionError
if anything finished is lost or changed, or anything half-written is taken for whole.
"""

import contextlib
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import logs
import numpy as np
import queues
import torch._dynamo  # noqa: F401  Imported once here, so that the kills fall on our own code.

import l2d
from l2d.cli.main import main
from l2d.runs.folder import RunFolder

TRAIN = ["train", "--dataset", "gaussians:300", "--epochs", "12", "--set", "checkpoint_seconds=0"]


def run(args, kill_when=None):
    """Run a command in a child. With `kill_when`, SIGKILL it once that has returned."""
    start, child = time.monotonic(), os.fork()
    if not child:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        try:
            main(args)
        except SystemExit as ended:
            os._exit(ended.code)
        finally:
            os._exit(1)
    if kill_when:
        kill_when()
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL), (args, code)
    return time.monotonic() - start


def within(seconds):
    return lambda: time.sleep(random.uniform(0, seconds))


def on_sight(pattern, seconds):
    """Wait for a file to appear, in a command that takes about so many seconds."""

    def wait():
        deadline = time.monotonic() + 2 * seconds
        while not any(Path().glob(pattern)) and time.monotonic() < deadline:
            time.sleep(0.0002)

    return wait


def results(runs):
    """The model of each finished run. Opening it checks that it is whole."""
    folders = [path.parent for path in Path(runs).glob("[!.]*/manifest.json")]
    return {f.name: RunFolder(f).model() for f in folders}


def train(kills):
    l2d.train(dataset="gaussians:300", epochs=1, runs="warm")  # The children inherit its imports.
    seconds = run([*TRAIN, "--runs", "whole"])
    for i in range(kills):
        run([*TRAIN, "--runs", f"t{i}"], within(1.05 * seconds))
        files = {path.name for path in Path().glob(f"t{i}/[!.]*/*")}
        run(
            ["train", "--resume", str(next(Path().glob(f"t{i}/[!.]*")))]
            if files
            else [*TRAIN, "--runs", f"t{i}"]
        )
        assert results(f"t{i}") == results("whole")
        stages = ("manifest.json", "weights.safetensors", "checkpoint.safetensors", "run.json")
        yield next((f"after {name}" for name in stages if name in files), "before the folder")


def train_table(kills):
    logs.write("log.csv", logs.review_log(300))
    command = ["train", "--dataset", "log.csv", *logs.FLAGS, "--runs"]
    l2d.train(dataset="log.csv", **logs.ROLES, runs="warm")
    yield from resumed(kills, command, "table")


def resumed(kills, command, name):
    """Half the kills fall while the folder is being finished, which takes few milliseconds."""
    seconds = run([*command, name])
    for i in range(kills):
        finishing = on_sight(f"{name}{i}/[!.]*/model.json", seconds)
        run([*command, runs := f"{name}{i}"], finishing if i % 2 else within(seconds))
        files = {path.name for path in Path(runs).glob("[!.]*/*")}
        run(["train", "--resume", runs] if files else [*command, runs])
        assert results(runs) == results(name)
        assert not list(Path(runs).glob("**/.*partial"))
        stages = ("manifest.json", "model.json", "run.json")
        yield next((f"after {name}" for name in stages if name in files), "before the folder")


def replacing(kills, command, out):
    """Half the kills fall while the output is being written."""
    command, out = [*map(str, command), "--out", out], Path(out)
    seconds, whole = run(command), out.read_bytes()
    for i in range(kills):
        out.write_text("yesterday")
        run(command, on_sight(".*.partial", seconds) if i % 2 else within(1.3 * seconds))
        yield {b"yesterday": "old file kept", whole: "new file whole"}[out.read_bytes()]
        for scratch in Path().glob(".*.partial"):
            scratch.unlink()


def log(kills):
    cases = queues.world(5000, 1)[0]
    with l2d.Router(queue_run(), store="decisions.db") as router:
        decided = router.decide_all(cases)
    yield from replacing(kills, ["log", "decisions.db", "--since", "2025-01-01"], "week.csv")
    with l2d.Router(queue_run(), store="decisions.db") as router:
        assert router.decide_all(cases) == decided


def forget(kills):
    """Half the kills fall once the write-ahead log has grown, and so while it erases."""
    with l2d.Router(queue_run(), store="full.db") as router:
        for day in (1, 2):
            router.submit_all(queues.world(1500, day)[0], datetime(2025, 7, day, tzinfo=UTC))
    everyone, command = l2d.log("full.db")["case"].tolist(), ["forget", "--before", "2025-07-02"]
    seconds = run([*command, str(shutil.copy("full.db", "whole.db"))])
    kept = l2d.log("whole.db")["case"].tolist()
    assert kept == everyone[1500:]
    for i in range(kills):
        store = str(shutil.copy("full.db", f"f{i}.db"))

        def erasing(pattern=f"{store}-wal"):
            on_sight(pattern, seconds)()
            within(seconds / 2)()

        run([*command, store], erasing if i % 2 else within(seconds))
        left = l2d.log(store)["case"].tolist()
        assert left in (everyone, kept)
        run([*command, store])
        assert l2d.log(store)["case"].tolist() == kept
        assert not any(b'"1-1499"' in file.read_bytes() for file in Path().glob(f"{store}*"))
        yield "all erased" if left == kept else "none erased"


def audit(kills):
    yield from replacing(kills, ["audit", unchecked_run(), "--count", 500], "audit.csv")


def labels(kills):
    yield from replacing(kills, ["labels", unchecked_run()], "labels.csv")


def truths(kills):
    drawn = l2d.audit(unchecked_run(), count=50)
    known = {case["case"]: truth for case, truth in zip(*queues.world(600, 0), strict=True)}
    logs.write("truths.csv", drawn | {"label": [known[each] for each in drawn["id"]]})
    command = ["train", "--config", str(unchecked_run()), "--truths", "truths.csv", "--runs"]
    yield from resumed(kills, command, "audited")


@cache
def unchecked_run():
    """From JSON Lines, with two answers to each case and no truth."""
    rng = np.random.default_rng(0)
    with Path("log.jsonl").open("w") as file:
        for case, truth in zip(*queues.world(600, 0), strict=True):
            said = [{"by": n, "said": queues.reply(n, case, truth, rng)} for n in ("ann", "bob")]
            print(json.dumps(case | {"reviews": said}), file=file)
    roles = {"id": "case", "reviewer": "reviews.by", "answer": "reviews.said"}
    return l2d.train(dataset="log.jsonl", **roles, learner="linear").path


def export(kills):
    l2d.export(queue_run(), out="model.onnx")
    yield from replacing(kills, ["export", queue_run()], "model.onnx")


def monitor(kills):
    logs.write("later.csv", queues.review_log(1000, 1))
    l2d.monitor(queue_run(), "later.csv", out="page.html")
    yield from replacing(kills, ["monitor", queue_run(), "later.csv"], "page.html")


@cache
def queue_run():
    return l2d.train(dataset=queues.review_log(2000), **queues.ROLES, learner="linear").path


def predict(kills):
    logs.write("log.csv", logs.review_log(200))
    logs.write("new.csv", logs.review_log(20_000))
    run(["train", "--dataset", "log.csv", *logs.FLAGS, "--epochs", "1", "--runs", "p"])
    yield from replacing(kills, ["predict", "p", "new.csv"], "queue.csv")


def sweep(kills):
    shared = "dataset: gaussians:300\nepochs: 12\ncheckpoint_seconds: 0\ndevice: cpu\nthreads: 1\n"
    Path("grid.yaml").write_text(f"{shared}grid: {{seed: {list(range(2 * kills))}}}")
    command, finished = ["sweep", "grid.yaml", "--workers", "1", "--runs"], {}

    def under_way():
        before, deadline = set(Path().glob("s/[!.]*/*")), time.monotonic() + 60
        while set(Path().glob("s/[!.]*/*")) == before and time.monotonic() < deadline:
            time.sleep(0.01)
        within(0.5)()

    for _ in range(kills):
        run([*command, "s"], under_way)
        time.sleep(0.3)  # The worker ends when it finds its sweep gone.
        before, finished = finished, results("s")
        assert before.items() <= finished.items()
        yield "in a cell" if len(list(Path("s").glob("[!.]*"))) > len(finished) else "between cells"
    run([*command, "s"])
    run([*command, "unbroken"])
    assert finished.items() <= results("s").items() == results("unbroken").items()
    assert len(list(Path("s").glob("[!.]*"))) == 2 * kills


def bench(kills):
    Path("suite.yaml").write_text(
        "seeds: [0, 1]\ntuning: [{}]\nlosses: [softmax, ova]\n"
        "tasks: {a: {dataset: 'gaussians:300'}}\n"
        "shared: {epochs: 12, checkpoint_seconds: 0, device: cpu, threads: 1}"
    )
    command = ["bench", "--suite", "suite.yaml", "--workers", "1", "--runs"]
    whole = l2d.bench(suite="suite.yaml", runs="whole-bench", workers=1)
    for i in range(kills):

        def under_way(pattern=f"n{i}/[!.]*/run.json"):
            on_sight(pattern, 60)()
            within(3)()

        run([*command, f"n{i}"], under_way)
        time.sleep(0.3)  # The worker ends when it finds its command gone.
        finished = results(f"n{i}")
        assert l2d.bench(suite="suite.yaml", runs=f"n{i}", workers=1).tasks == whole.tasks
        assert finished.items() <= results(f"n{i}").items() == results("whole-bench").items()
        yield f"after {len(finished)} runs"


if __name__ == "__main__":
    random.seed(0)
    with tempfile.TemporaryDirectory(suffix=" é") as folder, contextlib.chdir(folder):
        trials = (train, train_table, predict, log, forget, audit, labels, truths)
        trials += (export, monitor, sweep, bench)
        for trial in (each for each in trials if each.__name__ in sys.argv[2:] or not sys.argv[2:]):
            moments = Counter(trial(int(sys.argv[1]) if sys.argv[1:] else 50))
            print(f"{trial.__name__}: {dict(moments)}", flush=True)
