"""A ridge regression's predictions for cases that it has not seen, from one pass over them."""

import numpy as np


def out_of_fold(
    traits: np.ndarray, targets: np.ndarray, fold: np.ndarray, penalty: float = 10
) -> np.ndarray:
    """N or N×K, as the `targets` are. Each of the N×D `traits` adds 1 to the penalty."""
    mean, fitted = targets.mean(0), np.empty(targets.shape)
    centred, targets = traits - traits.mean(0), (targets - mean).astype(traits.dtype)
    gram, moment = centred.T @ centred, centred.T @ targets
    ridge = (penalty + traits.shape[1]) * np.eye(traits.shape[1])
    for number in np.unique(fold):
        own = fold == number
        part = centred[own]
        slopes = np.linalg.solve(gram - part.T @ part + ridge, moment - part.T @ targets[own])
        fitted[own] = part @ slopes
    return fitted + mean
