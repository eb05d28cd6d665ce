"""CIFAR-10's test images, each labelled by about fifty people."""

import numpy as np

import l2d

from .cifar10_files import CLASSES, TEST, read_batches

URL = (
    "https://raw.githubusercontent.com/jcpeterson/cifar-10h/"
    "48da312b193b82e6939ec20f23d1f09cbdd849c8/data/cifar10h-counts.npy"
)
CHECKSUM = "sha256:9b36b4550349af56c79083356312eb4af856cc5fd3caf1f669d40b9d0bbb69ff"


class Cifar10H(l2d.Dataset):
    """The 10,000 CIFAR-10 test images with about 50 votes each (Peterson et al., 2019).

    Labelled by Mechanical Turk workers. Licence: CC BY-NC-SA 4.0, so no commercial use.

    The expert crowd is one vote drawn for each image, and is right 95.2% of the time. All splits
    are drawn from these 10,000 images, so the model learns from few.
    """

    defaults = {"preset": "cifar-cpu"}

    def load(self) -> l2d.Data:
        votes = np.load(l2d.download(URL, "cifar10h/cifar10h-counts.npy", checksum=CHECKSUM))
        images, labels = read_batches(TEST)
        return l2d.Data(
            inputs=images,
            labels=labels,
            classes=CLASSES,
            description=(
                "CIFAR-10H (Peterson et al., 2019; CC BY-NC-SA 4.0), labelled by Mechanical Turk "
                "workers: all splits are drawn from CIFAR-10's 10,000 test images"
            ),
            experts=[l2d.CrowdExpert("crowd", votes)],
        )
