"""l2d and the plain script on real logs. A case may go only to someone who answered it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from plain import Plain

import l2d
from l2d.runs.folder import RunFolder


def songs(runs: Path, tables: Path) -> Iterator[str]:
    cases = pd.read_csv(tables / "songs.csv")
    answers = pd.read_csv(tables / "answers.csv").drop_duplicates(["song", "worker"])
    wide = answers.pivot(index="song", columns="worker", values="answer").reindex(cases.song)
    roles: dict[str, Any] = {
        "id": "song",
        "label": "genre",
        "reviewer": "worker",
        "answer": "answer",
    }
    figures: dict[str, list[float]] = {}
    for seed in range(10):
        run = l2d.train(
            dataset=tables / "songs.csv",
            reviews=tables / "answers.csv",
            **roles,
            seed=seed,
            runs=runs,
        )
        x = cases.filter(like="feature").to_numpy()
        tested = np.isin(np.arange(len(cases)), RunFolder(run).test().cases.rows)
        found = {
            "model alone": run.metrics["test"]["classifier_accuracy"],
            "l2d": run.metrics["test"]["system_accuracy"],
            "plain": _plain(x, cases.genre.to_numpy(), wide, tested),
        }
        for rule in ("consult:0.05", "consult:0.05,most=3"):
            found[rule] = l2d.evaluate(run, rule=rule)["test"]["system_accuracy"]
        for name, value in found.items():
            figures.setdefault(name, []).append(value)
    yield "songs, ten splits: " + ", ".join(f"{n} {np.mean(v):.1%}" for n, v in figures.items())


def cifar10h(runs: Path, tables: Path) -> Iterator[str]:
    path = tables / "cifar10h_log.csv"
    roles: dict[str, Any] = {"id": "image", "label": "truth", "answer": "human", "split": "split"}
    run = l2d.train(dataset=path, **roles, model_probs="p_*", rule="budget:0.2", runs=runs)
    log = pd.read_csv(path)
    probs, tested = log.filter(regex="^p_").to_numpy(), (log.split == "test").to_numpy()
    plain = _plain(
        probs, log.truth.to_numpy(), log[["human"]], tested, probs=probs[tested], budget=0.2
    )
    ours = run.metrics["test"]["system_accuracy"]
    yield f"cifar10h_log, budget 20%: l2d {ours:.2%}, plain {plain:.2%}"


def hatespeech(runs: Path, tables: Path) -> Iterator[str]:
    ours, plain = [], []
    for path in (tables / f"hatespeech_{split}.csv" for split in range(3)):
        run = l2d.train(
            dataset=path, text="tweet", label="label", answer="human", split="split", runs=runs
        )
        ours.append(run.metrics["test"]["system_accuracy"])
        log = pd.read_csv(path)
        x = l2d.embed_texts(log.tweet.str.strip().tolist(), run.config["text_encoder"])
        plain.append(
            _plain(x, log.label.to_numpy(), log[["human"]], (log.split == "test").to_numpy())
        )
    yield f"hatespeech, three splits: l2d {np.mean(ours):.2%}, plain {np.mean(plain):.2%}"


def _plain(
    x: np.ndarray, truth: np.ndarray, answers: pd.DataFrame, tested: np.ndarray, **options: Any
) -> float:
    plain = Plain(x[~tested], truth[~tested], answers[~tested], trees=False)
    answers = answers[tested]
    labels, experts = plain.route(x[tested], answers.notna(), **options)
    final = [answers[name].iloc[i] if name else labels[i] for i, name in enumerate(experts)]
    return float(np.mean(np.array(final) == truth[tested]))
