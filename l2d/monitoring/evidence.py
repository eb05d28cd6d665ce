"""The evidence that a rate has changed, which may be looked at as often as one likes.

An event has a forecast probability for each case, and the forecast is off by an unknown offset in
log-odds. If nothing has changed, that offset is the one that the run's own cases showed, as far as
they could. If something has, it jumped at some case of the log. The Bayes factor of the second
account over the first is a martingale under the first, so by Ville's inequality it ever reaches
1/α with a probability of at most α.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import expit

_STEP = 0.1
_OFFSETS = np.arange(-60, 61) * _STEP
_APART = np.abs(_OFFSETS[:, None] - _OFFSETS)
_LEAST_JUMP, _USUAL_JUMP = 0.3, 1.0
_SUREST = 0.995  # No forecast is taken for surer than this.
_TINY = 1e-300
_NEGLIGIBLE = -60  # A logarithm. Sums of much smaller numbers are slow.

# A change may start at the first case, or at later ones that lie ever further apart. Both the
# places and their priors are fixed, whatever the length of the log.
_STARTS = np.append(0, 100 * 1.08 ** np.arange(250)).astype(np.int64)
_LATER = np.arange(len(_STARTS) - 1)
_LOG_PRIOR_OF_START = np.log(np.append(0.4, 0.6 * 40 / ((_LATER + 40) * (_LATER + 41))))


@dataclass(frozen=True, eq=False)
class Trials:
    """Cases in which an event could happen.

    position: each one's place in the log, which rises.
    hit: whether it happened, or a score from 0 to 1.
    forecast: the probability that the run gave it.
    weight: the number of independent cases that each is worth.
    """

    position: np.ndarray
    hit: np.ndarray
    forecast: np.ndarray
    weight: np.ndarray

    @classmethod
    def counted(cls, share: float, count: float) -> "Trials":
        """So many cases, of which this share were hits, as was forecast."""
        values = (0, share, share, count)
        return cls(*(np.array([value]) for value in values))

    @classmethod
    def joined(cls, parts: list["Trials"]) -> "Trials":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.position)

    def between(self, start: float, stop: float = np.inf) -> "Trials":
        first, last = np.searchsorted(self.position, [start, min(stop, 2**62)])
        return Trials(*(values[first:last] for values in vars(self).values()))

    def where(self, keep: np.ndarray) -> "Trials":
        return Trials(*(values[keep] for values in vars(self).values()))

    def expecting(self, rate: float) -> "Trials":
        """With one forecast for all."""
        return replace(self, forecast=np.full(len(self), rate))

    def mean(self, values: np.ndarray) -> float | None:
        total = self.weight.sum()
        return float(self.weight @ values / total) if total > 0 else None


@dataclass(frozen=True, eq=False)
class Change:
    """The likeliest change point of a rate, at the position `start`.

    evidence: the logarithm of the Bayes factor for a change anywhere.
    since, offset: the trials from `start` on, and the offset before them.
    """

    evidence: float
    start: int
    since: Trials
    offset: float

    @property
    def observed(self) -> float:
        return self.since.mean(self.since.hit) or 0.0

    @property
    def expected(self) -> float:
        """The rate that `since` would have had without the change."""
        return self.since.mean(_moved(self.since.forecast, self.offset)) or 0.0


def offset_belief(reference: Trials, slack: float) -> np.ndarray:
    """The log probability of each offset, after the run's own cases.

    `slack` is the standard deviation of how far the log's offset may lie from theirs in any case.
    """
    fit = _log_likelihoods(reference, np.array([0]))[0] - _OFFSETS**2 / 8
    belief = np.exp(fit - fit.max()) @ _blur(slack)
    return np.log(belief / belief.sum() + _TINY)


def or_offset_of(seen: Trials, belief: np.ndarray) -> np.ndarray:
    """An even mixture of `belief`, and of it moved by the offset that `seen` shows."""
    fit = _log_likelihoods(seen, np.array([0]))[0] - _OFFSETS**2 / 2
    moved = np.interp(_OFFSETS - _OFFSETS[fit.argmax()], _OFFSETS, belief)
    mixture = np.logaddexp(belief, moved)
    return mixture - _log_sum(mixture)


def dispersion(reference: Trials) -> float:
    """How many times noisier the hits are than their forecasts imply, as overconfident ones are."""
    probs = _moved(reference.forecast, _OFFSETS[offset_belief(reference, _STEP).argmax()])
    seen, implied = (reference.hit - probs) ** 2, probs * (1 - probs)
    return max(float((reference.weight @ seen + 5) / (reference.weight @ implied + 5)), 1)


def change_in(trials: Trials, belief: np.ndarray, midway: bool = True) -> Change:
    """Look for a change, given `offset_belief`. Unless `midway`, it predates the whole log."""
    starts = _STARTS[: np.searchsorted(_STARTS, trials.position[-1], "right") if midway else 1]
    fits = _log_likelihoods(trials, np.searchsorted(trials.position, starts))
    after = fits[::-1].cumsum(0)[::-1]
    before, peak = _scaled(belief + after[0] - after)
    by_start = _log_sum(np.log(before @ _jumps()) + after) + peak
    by_start += _LOG_PRIOR_OF_START[: len(starts)]
    best = int(by_start.argmax())
    evidence = float(_log_sum(by_start) - _log_sum(belief + after[0]))
    offset = float(before[best] @ _OFFSETS / before[best].sum())
    return Change(evidence, int(starts[best]), trials.between(starts[best]), offset)


def _log_likelihoods(trials: Trials, firsts: np.ndarray) -> np.ndarray:
    """Stretches × offsets, for stretches that begin at the trials `firsts`.

    The trials of one stretch and one rounded forecast are taken together.
    """
    hits = trials.weight * trials.hit
    if (trials.forecast == trials.forecast[:1]).all():
        odds = _log_odds(trials.forecast[:1] if len(trials) else np.array([0.5]))
        filled = (np.diff(firsts, append=len(trials)) > 0)[:, None]
        hit = np.where(filled, np.add.reduceat(np.append(hits, 0), firsts)[:, None], 0)
        total = np.where(filled, np.add.reduceat(np.append(trials.weight, 0), firsts)[:, None], 0)
    else:
        steps = np.rint(_log_odds(trials.forecast) / _STEP).astype(np.int64)
        odds = np.arange(steps.min(), steps.max() + 1) * _STEP
        stretch = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(trials)))
        cell, shape = stretch * len(odds) + steps - steps.min(), (len(firsts), len(odds))
        hit = np.bincount(cell, hits, np.prod(shape)).reshape(shape)
        total = np.bincount(cell, trials.weight, np.prod(shape)).reshape(shape)
    odds = odds[:, None] + _OFFSETS
    return hit @ odds - total @ np.log1p(np.exp(odds))


def _log_odds(forecast: np.ndarray) -> np.ndarray:
    sure = forecast.clip(1 - _SUREST, _SUREST)
    return np.log(sure / (1 - sure))


def _moved(forecast: np.ndarray, offset: float) -> np.ndarray:
    return expit(_log_odds(forecast) + offset)


def _scaled(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's numbers over its largest, and the logarithm of that."""
    peak = logs.max(-1)
    return np.exp((logs - peak[..., None]).clip(_NEGLIGIBLE)), peak


def _log_sum(logs: np.ndarray) -> np.ndarray:
    scaled, peak = _scaled(logs)
    return np.log(scaled.sum(-1)) + peak


@cache
def _jumps() -> np.ndarray:
    """The probability of going from each offset to each other."""
    probs = np.exp(-_APART / _USUAL_JUMP) * (_APART > _LEAST_JUMP - _STEP / 2)
    return probs / probs.sum(1, keepdims=True)


@cache
def _blur(spread: float) -> np.ndarray:
    return np.exp(-((_APART / spread) ** 2) / 2)
