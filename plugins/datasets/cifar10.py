"""The data set of the thesis."""

import numpy as np

import l2d

from .cifar10_files import CLASSES, TEST, TRAINING, read_batches


class Cifar10(l2d.Dataset):
    """60,000 colour images of 32 × 32 pixels in ten classes (Krizhevsky, 2009). No licence stated.

    The official 10,000 test images are the test set. No human answers come with it.

    It is downloaded unless the data folder (L2D_DATA) holds cifar-10-batches-bin,
    cifar-10-batches-py, cifar-10-binary.tar.gz or cifar-10-python.tar.gz.
    """

    defaults = {"preset": "cifar-cpu"}

    def load(self) -> l2d.Data:
        images, labels = read_batches(TRAINING + TEST)
        return l2d.Data(
            inputs=images,
            labels=labels,
            classes=CLASSES,
            description="CIFAR-10 (Krizhevsky, 2009; no licence stated) with its official test set",
            splits={"test": np.array_split(np.arange(len(labels)), len(TRAINING + TEST))[-1]},
        )
