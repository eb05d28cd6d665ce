"""Whole commands, timed from the outside as a user would time them."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from timing import seconds, spread

import l2d

HERE = Path(__file__).resolve().parent


def run(*args: object) -> tuple[float, str]:
    return python("-m", "l2d", *args)


def python(*args: object) -> tuple[float, str]:
    """A command's time and standard output. One that fails ends the benchmark."""
    ended: list[Any] = []
    command = [sys.executable, *map(str, args)]
    time = seconds(lambda: ended.append(subprocess.run(command, capture_output=True, text=True)))
    if ended[0].returncode:
        sys.exit(ended[0].stderr)
    return time, ended[0].stdout


@contextmanager
def scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def swept(settings: dict[str, Any], *flags: object) -> tuple[float, list[Any]]:
    """A sweep's time, and its runs' metrics."""
    with scratch():
        Path("grid.yaml").write_text(yaml.safe_dump(settings))
        time, _ = run("sweep", "grid.yaml", *flags)
        return time, [l2d.load_run(path).metrics for path in sorted(Path("runs").glob("[!.]*"))]


def sweep(device: str) -> None:
    """36 linear heads as in `head`, with validation in each epoch, and the share spent training."""
    os.environ["PYTHONPATH"] = os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")])
    settings = {"dataset": f"{HERE / 'heads.py'}:Features", "backbone": "linear", "device": device}
    grid = {"alpha": [0, 0.25, 0.5, 1, 2, 4], "seed": list(range(6))}
    for workers in (1, 2):
        recipe = {"epochs": 100, "batch_size": 1000, "lr": 0.01, "grid": grid}
        time, runs = swept(settings | recipe, "--workers", workers)
        share = sum(metrics["seconds"] for metrics in runs) / workers / time
        print(f"  --workers {workers}: {time:.1f} s, {share:.0%} of it in training")


def cifar_cpu(device: str) -> None:
    """`l2d train --preset cifar-cpu` from start to end, with three seeds. Needs CIFAR-10."""
    with scratch():
        flags = ["train", "--preset", "cifar-cpu", "--device", device, "--json", "--seed"]
        times, outputs = zip(*(run(*flags, seed) for seed in range(3)), strict=True)
    accuracies = [100 * json.loads(out)["test"]["classifier_accuracy"] for out in outputs]
    print(f"  {spread(times)}; classifier accuracy {spread(accuracies, '%')}")


def precision(device: str) -> None:
    """`cifar-cpu` on 15,000 images in bf16 and in fp32, with three seeds. Needs CIFAR-10."""
    for name in ("bf16", "fp32"):
        recipe = {"preset": "cifar-cpu", "train_cases": 15_000, "precision": name, "device": device}
        _, runs = swept(recipe | {"grid": {"seed": [0, 1, 2]}})
        accuracies = [100 * metrics["test"]["classifier_accuracy"] for metrics in runs]
        mean, sd = statistics.mean(accuracies), statistics.stdev(accuracies)
        print(f"  {name}: classifier accuracy {mean:.2f} ± {sd:.2f}% (mean ± sd)")


def grid(device: str) -> None:
    """Ten cells of the thesis's grid with `cifar-fast`, and all 294 by estimate. Needs CIFAR-10."""
    cells = {"alpha": [0, 0.5, 1, 2, 4], "expert": ["topk:2", "topk:8"]}
    for workers in (1, 2):
        recipe = {"preset": "cifar-fast", "device": device, "grid": cells}
        time, runs = swept(recipe, "--workers", workers)
        training = [metrics["seconds"] for metrics in runs]
        accuracies = [100 * metrics["test"]["classifier_accuracy"] for metrics in runs]
        print(
            f"  --workers {workers}: {time:.0f} s; a cell trains in {spread(training)} to "
            f"{spread(accuracies, '%')}; the grid in at most {time * 29.4 / 60:.0f} minutes, "
            f"{statistics.median(training) * 294 / workers / 60:.0f} of them training"
        )


def start(device: str) -> None:
    """The commands that should answer at once, and a small network on the digits."""
    for command in ("--help", "list"):
        print(f"  l2d {command}: {spread([run(command)[0] for _ in range(9)])}")
    with scratch():
        flags = ["--surrogate", "lova", "--alpha", 1, "--expert", "topk:5", "--device", device]
        print(f"  l2d train: {spread([run('train', *flags)[0] for _ in range(3)])}")
    print(f"  l2d check lova: {spread([run('check', 'lova')[0] for _ in range(3)])}")


def compare(device: str) -> None:
    """`l2d compare` under two rules on 1,000 run folders, which are copies of one."""
    with scratch():
        _, out = run("train", "--epochs", 1, "--runs", "first", "--json", "--device", device)
        for i in range(1000):
            shutil.copytree(json.loads(out)["run"], f"runs/{i}", copy_function=os.link)
        times = [run("compare", "--rule", "argmax", "--rule", "bayes")[0] for _ in range(3)]
    print(f"  {spread(times)}")


def capacity(device: str) -> None:
    """The `capacity` rule on 1,000,000 cases and 10 experts whose limits all bind."""
    rng = np.random.default_rng(0)
    eta, q = rng.dirichlet(np.ones(3), 10**6), rng.uniform(0.5, 1, (10**6, 10))
    for each in (5_000, 20_000, 50_000, 95_000):
        queue = l2d.Queue(class_probs=eta, expert_probs=q, capacities=each)
        time = seconds(lambda queue=queue: l2d.create("rule", "capacity").decide(queue))  # type: ignore[misc]
        print(f"  capacity {each:,} each: {time:.1f} s")
