"""CIFAR-10's training images, each labelled by three people."""

from pathlib import Path

import numpy as np

import l2d

from .cifar10_files import CLASSES, TRAINING, read_batches

URL = (
    "https://raw.githubusercontent.com/UCSC-REAL/cifar-10-100n/"
    "49df7d8a69e355470c77c1c2f2424916325a394b/data/CIFAR-10_human.pt"
)
CHECKSUM = "sha256:873e69c39cb9b5e97fb6bae2d60bb59b38a5cbc31d2b868f7903dcb2b9dd2310"


class Cifar10N(l2d.Dataset):
    """The 50,000 CIFAR-10 training images with three human labels each (Wei et al., 2022).

    Labelled by 747 Mechanical Turk workers. Licence: CC BY-NC 4.0, so no commercial use.

    Each of the experts random_label1 to random_label3 is a draw from the crowd, not one person,
    and is right about 82% of the time. The official test images have no such labels, so the test
    set is drawn from the training images.
    """

    defaults = {"preset": "cifar-cpu"}

    def load(self) -> l2d.Data:
        answers = _read(l2d.download(URL, "cifar10n/CIFAR-10_human.pt", checksum=CHECKSUM))
        images, labels = read_batches(TRAINING)
        names = [f"random_label{number}" for number in (1, 2, 3)]
        cases = np.arange(len(labels))
        return l2d.Data(
            inputs=images,
            labels=labels,
            classes=CLASSES,
            description=(
                "CIFAR-10N (Wei et al., 2022; CC BY-NC 4.0), labelled by Mechanical Turk workers: "
                "each expert is a draw from a crowd, not one person"
            ),
            experts=[l2d.RecordedExpert(name, cases, answers[name]) for name in names],
        )


def _read(path: Path) -> dict[str, np.ndarray]:
    """Unpickle arrays of integers and nothing else."""
    import torch

    # The file was written by NumPy 1, which kept this function in another module.
    rebuild = (np.empty(0).__reduce__()[0], "numpy.core.multiarray._reconstruct")
    allowed: list = [rebuild, np.ndarray, np.dtype, np.dtypes.Int64DType]
    with torch.serialization.safe_globals(allowed):
        return torch.load(path, weights_only=True)
