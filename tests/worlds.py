"""Small simulated logs with one informative number, as data frames."""

import numpy as np
import pandas as pd

ROLES = {"id": "case", "label": "truth", "reviewer": "who", "answer": "said", "learner": "linear"}


def reviewed(n=1500, classes=("fine", "fraud"), seed=0, skill=(0.9, 0.75)):
    """Each case went to north or to south, who are right so often whatever the case."""
    rng, names = np.random.default_rng(seed), np.array(classes)
    truth, desk = rng.integers(len(names), size=n), rng.integers(2, size=n)
    slip = rng.integers(1, len(names), n) * (rng.random(n) >= np.take(skill, desk))
    columns = {"case": [f"{seed}/{i}" for i in range(n)]}
    columns["amount"] = rng.normal(500 + 100 * truth, 100).round(3)
    columns["who"] = np.take(["north", "south"], desk)
    return pd.DataFrame(
        columns | {"said": names[(truth + slip) % len(names)], "truth": names[truth]}
    )


def flipped(labels):
    return labels.replace({"fine": "fraud", "fraud": "fine"})


def calls(n=1000):
    """Two simulated language models. The small one is cheap, and fails where x is high."""
    rng, tables = np.random.default_rng(0), []
    x = rng.normal(size=n).round(2)
    for model, odds, usd in (("small", 0.7 - 2 * x, 0.001), ("large", 2.1 - x / 2, 0.02)):
        score = 1 * (rng.logistic(size=n) < odds)
        tables.append(
            pd.DataFrame({"case": range(n), "x": x, "model": model, "usd": usd, "score": score})
        )
    return pd.concat(tables, ignore_index=True)
