"""Three training loops on the same random data: l2d's, a paper script's, and the ceiling.

The baseline is written as the field's scripts are: a DataLoader with per-sample transforms, fp32,
eager, and a read of the loss at each step. The ceiling is forward, backward and step on one
resident batch, in the fastest of the configurations that it tries.
"""

from __future__ import annotations

import copy
import statistics
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from timing import seconds, spread

import l2d

if TYPE_CHECKING:
    from l2d.training.loop import Trainer

Work = Callable[[], object]


def wrn(device: str) -> None:
    """WRN-28-4 by the thesis's recipe: an epoch on a GPU, 512 images in fours of 128 on a CPU."""
    from l2d.models.hardware import find_device

    cuda = find_device(device).type == "cuda"
    cases, batch = (45_000, 1024) if cuda else (512, 128)
    images = np.random.default_rng(0).integers(256, size=(cases + 20, 3, 32, 32), dtype=np.uint8)
    _race(
        _trainer(images, 10, preset="thesis", batch_size=batch, device=device), epochs=1, rounds=5
    )


def head(device: str) -> None:
    """A linear head on 17,000 × 384 features, 100 epochs in batches of 1,000."""
    settings = {"backbone": "linear", "batch_size": 1000, "epochs": 100, "lr": 0.01}
    _race(_trainer(features(17_020), 3, **settings, device=device), epochs=100, rounds=3)


def features(cases: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((cases, 384), np.float32)


def _trainer(inputs: np.ndarray, classes: int, **settings: Any) -> Trainer:
    from l2d.training.job import Job
    from l2d.training.network_fitter import NetworkFitter
    from l2d.training.plan import make_plan

    class Random(l2d.Dataset):
        def load(self) -> l2d.Data:
            rows, names = np.arange(len(inputs)), list(map(str, range(classes)))
            splits = {"validation": rows[-20:-10], "test": rows[-10:]}
            return l2d.Data(inputs=inputs, labels=rows % classes, classes=names, splits=splits)

    job = Job(make_plan({**settings, "dataset": Random()}))
    return NetworkFitter(job.plan, job.problem).trainer()


def _race(trainer: Trainer, epochs: int, rounds: int) -> None:
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    cuda = trainer.hardware.device.type == "cuda"

    def timed(work: Work, repeats: int = epochs) -> float:
        def synchronised() -> None:
            for _ in range(repeats):
                work()
            if cuda:
                torch.cuda.synchronize()

        return seconds(synchronised)

    with trainer.hardware.in_use():
        with FlopCounterMode(display=False) as counter:
            few = next(trainer.training.in_order(2))
            trainer.network(few.inputs).sum().backward()
        flop = counter.get_total_flops() / 2 * len(trainer.training) * epochs
        ceilings = _ceilings(trainer)
        trials = {name: min(timed(work, 1) for _ in range(3)) for name, work in ceilings.items()}
        best = min(trials, key=trials.__getitem__)
        loops = {
            "l2d": lambda: trainer.epoch(0).item(),
            "baseline": _baseline(trainer),
            "ceiling": ceilings[best],
        }
        if trainer.network.images and not cuda:
            compiled = copy.copy(trainer)
            compiled._compiled = torch.compile(trainer.network.backbone, dynamic=False)
            loops["l2d with compile=true"] = lambda: compiled.epoch(0).item()
        times: dict[str, list[float]] = {name: [] for name in loops}
        peaks = dict.fromkeys(loops, "")
        for work in loops.values():
            timed(work, 1)
        for _ in range(rounds):
            for name, work in loops.items():
                if cuda:
                    torch.cuda.reset_peak_memory_stats()
                times[name].append(timed(work))
                peaks[name] = f", {torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if cuda else ""
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, median in medians.items():
        rate = len(trainer.training) * epochs / median
        print(
            f"  {name}: {spread(times[name])}, {rate:,.0f} cases/s, "
            f"{flop / median / 1e9:,.1f} GFLOP/s{peaks[name]}"
        )
    tried = ", ".join(f"{name} {value:.3g} s" for name, value in trials.items())
    print(f"  one epoch of each ceiling: {tried}")
    print(
        f"  l2d is {medians['baseline'] / medians['l2d']:.2f}× the baseline and "
        f"{medians['ceiling'] / medians['l2d']:.0%} of the ceiling"
    )


def _fresh(trainer: Trainer, **options: Any) -> tuple[Any, Any]:
    """A copy of the backbone, and an optimiser for it."""
    import torch

    model, config = copy.deepcopy(trainer.network.backbone).train(), trainer.config
    if not options:
        model.to(memory_format=torch.contiguous_format)
    if config.optimizer == "adamw":
        return model, torch.optim.AdamW(model.parameters(), config.lr, **options)
    decay = {"weight_decay": config.weight_decay, **options}
    return model, torch.optim.SGD(model.parameters(), config.lr, 0.9, nesterov=True, **decay)


def _baseline(trainer: Trainer) -> Work:
    import torch
    from PIL import Image
    from torchvision import transforms

    device, (model, optimizer) = trainer.hardware.device, _fresh(trainer)
    inputs, labels, answers = (
        each.cpu()
        for each in next(trainer.training.in_order(len(trainer.training)))[:3]
        if each is not None
    )
    prepare = transforms.Compose(
        [transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.25] * 3)]
    )

    class Samples(torch.utils.data.Dataset[Any]):
        def __len__(self) -> int:
            return len(labels)

        def __getitem__(self, i: int) -> Any:
            sample = prepare(Image.fromarray(inputs[i].numpy())) if inputs.ndim == 4 else inputs[i]
            return sample, labels[i], answers[i]

    loader = torch.utils.data.DataLoader(Samples(), trainer.batch_size, shuffle=True)

    def epoch() -> None:
        for batch in loader:
            x, y, m = (each.to(device) for each in batch)
            loss = trainer.network.surrogate(model(x), y, m).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()

    return epoch


def _ceilings(trainer: Trainer) -> dict[str, Work]:
    import torch

    from l2d.models.hardware import has_bf16

    device, batch = trainer.hardware.device, next(trainer.training.in_order(trainer.batch_size))
    inputs = trainer.network.standardise(batch.inputs)

    def loop(bf16: bool, **compiling: Any) -> Work:
        model, optimizer = _fresh(trainer, fused=True)
        forward = torch.compile(model, **compiling) if compiling else model

        def epoch() -> None:
            for _ in range(trainer.steps_per_epoch):
                with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                    scores = forward(inputs)
                loss = trainer.network.surrogate(scores.float(), batch.labels, batch.answers).mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()

        return epoch

    bf16 = has_bf16(device)
    if not trainer.network.images:
        return {"fp32": loop(False), **({"bf16": loop(True)} if bf16 else {})}
    loops = {"eager": loop(bf16), "compiled": loop(bf16, dynamic=False)}
    if device.type == "cuda":
        loops["CUDA graphs"] = loop(bf16, dynamic=False, mode="reduce-overhead")
    return loops
