"""Fine-tuning on a folder of images, and the memory that it takes."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from commands import run, scratch
from PIL import Image

import l2d

_RESNET = "timm:resnet18.a1_in1k"
_TORCHVISIONS = "timm:resnet18.tv_in1k,pretrained=true"


def write_folder(root: Path, rows: range, side: int, by_class: bool = True) -> list[str]:
    """These of CIFAR-10's images as JPEG files. Returns their classes."""
    data = l2d.create("dataset", "cifar10").load()
    classes = [data.classes[label] for label in data.labels[rows]]
    for row, name in zip(rows, classes, strict=True):
        folder = root / name if by_class else root
        folder.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(data.inputs[row].transpose(1, 2, 0))
        image.resize((side, side)).save(folder / f"{row:05}.jpg", quality=95)
    return classes


def peak_of(*args: object) -> tuple[float, float]:
    """The seconds of a command, and the most that it and its loaders held together, in GB.

    Linux's proportional set size counts a page that processes share once.
    """
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "l2d", *map(str, args)]
    with Path("output").open("w") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):  # A loader ended meanwhile.
                sizes = [each.memory_full_info() for each in (process, *process.children(True))]
                peak = max(peak, sum(getattr(size, "pss", size.rss) for size in sizes))
            time.sleep(0.2)
    if process.returncode:
        sys.exit(Path("output").read_text())
    return time.perf_counter() - start, peak / 1e9


def folder_memory(device: str) -> None:
    """An epoch of ResNet-18 on 2,000 and on 20,000 images of 224 × 224. Needs CIFAR-10 and timm."""
    for n in (2_000, 20_000):
        with scratch():
            write_folder(Path("images"), range(n), 224)
            seconds, peak = peak_of(
                *("train", "--dataset", "folder:images", "--expert", "topk:5", "--epochs", 1),
                # Loaders hand over whole images. The network shrinks them, to save only time.
                *("--backbone", f"{_RESNET},pretrained=true,size=32"),
                *("--set", "loaders=2", "--device", device),
            )
        pixels = n * 3 * 224**2 / 1e9
        print(f"  {n:,} images ({pixels:.1f} GB of pixels): peak {peak:.2f} GB, {seconds:.0f} s")


def fine_tune(device: str) -> None:
    """ResNet-18 for 3 epochs on 2,000 images of 64 × 64, and 1,000 new. Needs CIFAR-10 and timm."""
    starts = {
        "from scratch": [_RESNET],
        "pretrained, frozen": [f"{_RESNET},pretrained=true,frozen=true"],
        "pretrained, fine-tuned": [f"{_RESNET},pretrained=true"],
        "the same at 0.0005": [f"{_RESNET},pretrained=true", "--lr", "0.0005"],
        "torchvision's weights, fine-tuned": [_TORCHVISIONS],
        "the same at 0.003": [_TORCHVISIONS, "--lr", "0.003"],
    }
    with scratch():
        write_folder(Path("images"), range(2_000), 64)
        truth = write_folder(Path("new"), range(50_000, 51_000), 64, by_class=False)
        for name, flags in starts.items():
            seconds, out = run(
                *("train", "--dataset", "folder:images,size=64", "--expert", "topk:5"),
                *("--backbone", *flags, "--epochs", 3, "--device", device, "--json"),
            )
            queue = l2d.predict(json.loads(out)["run"], "new")
            right = np.mean(queue["prediction"] == np.array(truth))
            print(f"  {name}: the model is right on {right:.1%} of the new images; {seconds:.0f} s")
