"""The data set of the `sweep` benchmark."""

import numpy as np
from loops import features

import l2d


class Features(l2d.Dataset):
    """Random features: 17,000 cases to train, 2,500 to validate and 5,000 to test."""

    def load(self) -> l2d.Data:
        inputs, rows = features(24_500), np.arange(24_500)
        splits = {"validation": rows[17_000:19_500], "test": rows[19_500:]}
        return l2d.Data(inputs=inputs, labels=inputs[:, :3].argmax(1), classes="abc", splits=splits)
