"""The data set of the first command: small, real and already on the disk."""

import numpy as np

import l2d


class Digits(l2d.Dataset):
    """Handwritten digits of 8 × 8 pixels (Alpaydin & Kaynak, 1998), as scikit-learn ships them.

    The lower rows are hidden from the model, so that it errs often enough for deferring to matter.

    rows: how many rows of pixels the model sees, from the top.
    """

    defaults = {
        "backbone": "wrn:depth=10,width=1",
        "epochs": 30,
        "batch_size": 64,
        "optimizer": "adamw",
        "lr": 0.003,
        "weight_decay": 0.1,
        "compile": False,  # Compiling would take longer than training.
    }

    def __init__(self, rows: int = 3) -> None:
        if not 1 <= rows <= 8:
            raise ValueError(f"rows must be from 1 to 8, not {rows}.")
        self.rows = rows

    def load(self) -> l2d.Data:
        from sklearn.datasets import load_digits

        digits = load_digits()
        images = digits.images[:, None].astype(np.uint8)
        images[:, :, self.rows :] = 0
        return l2d.Data(
            inputs=images,
            labels=digits.target,
            classes=tuple("0123456789"),
            description=(
                f"scikit-learn's handwritten digits, of which the model sees the top {self.rows} "
                "of 8 rows. For the thesis's CIFAR-10 run, add --preset thesis"
            ),
        )
