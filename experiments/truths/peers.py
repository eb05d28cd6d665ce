"""Labels by the majority, by crowd-kit's Dawid–Skene and by cleanlab's CROWDLAB."""

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowdkit.aggregation import DawidSkene, MajorityVote
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale


def peer_labels(x: np.ndarray, reviews: pd.DataFrame, seed: int) -> dict[str, np.ndarray]:
    """`reviews` has the columns task, which numbers the rows of `x`, worker and label."""
    classes, codes = np.unique(reviews.label, return_inverse=True)
    reviews = reviews.assign(label=codes).drop_duplicates(["task", "worker"])
    found = {
        name: method.fit_predict(reviews).sort_index().to_numpy()
        for name, method in (("majority", MajorityVote()), ("Dawid–Skene", DawidSkene(100)))
    }
    wide = reviews.pivot(index="task", columns="worker", values="label").astype(float)
    labels, folds = found["majority"], StratifiedKFold(5, shuffle=True, random_state=seed)
    for _ in range(2):  # As cleanlab advises, the model is trained again on the better labels.
        model = LogisticRegression(C=0.1, max_iter=300)
        probs = cross_val_predict(model, scale(x), labels, cv=folds, method="predict_proba")
        quality = get_label_quality_multiannotator(wide, probs, verbose=False)["label_quality"]
        labels = found["CROWDLAB"] = quality.consensus_label.to_numpy(int)
    return {name: classes[labels] for name, labels in found.items()}
