"""Decisions with all that led to them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from l2d.core.parts.queue import Decisions, Queue
from l2d.data.feedback import NOT_ASKED
from l2d.policy.spending import Market, chosen


@dataclass(frozen=True, eq=False)
class Routed:
    """What a rule saw, and what was decided.

    market: there where shadow prices steered the rule.
    trusted: where answers name no class, the expert whose answer stands so far, or −1.
    asked_prob: with exploring, the propensity of each case's expert, and NaN where it is kept.
    at_random: with exploring, whether a case went to another than the rule's choice.
    audit: with audits, whether each case's truth is to be found.
    """

    queue: Queue
    decisions: Decisions
    market: Market | None = None
    trusted: np.ndarray | None = None
    asked_prob: np.ndarray | None = None
    at_random: np.ndarray | None = None
    audit: np.ndarray | None = None

    def settled(self, combines: bool) -> Self:
        """With the final labels. Under a rule that asks once, one answer stands, as the forecast
        takes it to. Several are weighed with the model's opinion."""
        queue, label = self.queue, self.decisions.prediction
        heard, named = queue.answers != NOT_ASKED, (queue.answers >= 0).sum(1)
        trusted = queue.trusted if queue.by_outcome else None
        if not combines:
            only = queue.answers.max(1)
            label = np.select([named == 1, named > 1], [only, queue.combined], label)
            if trusted is not None:
                trusted = np.where(heard.sum(1) == 1, heard.argmax(1), trusted)
        return replace(self, decisions=Decisions(self.decisions.expert, label), trusted=trusted)

    def explored(self, random: np.ndarray, rates: np.ndarray, rest: Decisions) -> Self:
        """With the `random` experts, who were drawn at N×J `rates`, and else the `rest`."""
        expert = np.where(random >= 0, random, rest.expert)
        at_random = (random >= 0) & (expert != self.decisions.expert)
        propensity = ((1 - rates.sum(1)) * ~at_random + chosen(rates, expert)).clip(0, 1).round(12)
        asked_prob = np.where(expert >= 0, propensity, np.nan)
        decisions = Decisions(expert, rest.prediction)
        return replace(self, decisions=decisions, asked_prob=asked_prob, at_random=at_random)
