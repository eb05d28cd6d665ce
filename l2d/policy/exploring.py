"""Random reviews and audits, which make tomorrow's log able to test any policy."""

from dataclasses import dataclass

import numpy as np

from l2d.core.errors import InputError
from l2d.core.parts.queue import Decisions
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers
from l2d.policy.draws import draws
from l2d.policy.pacing import random_rates
from l2d.policy.policy import Booked, Policy, Routed
from l2d.policy.spending import cheapest, chosen


@dataclass(frozen=True, eq=False)
class Explored:
    """`asked_prob` is the chance that each case went to its expert, and NaN where it is kept."""

    routed: Routed
    asked_prob: np.ndarray
    at_random: np.ndarray


def check_share(flag: str, share: float | None) -> None:
    if share is not None and not 0 <= share <= 1:
        raise InputError(f"--{flag} is {share:g}. Give a share from 0 to 1, such as 0.05.")


def explore(
    policy: Policy,
    cases: Cases,
    estimates: Estimates,
    share: float,
    seed: int,
    heard: Answers | None,
) -> Explored:
    """Send `share` of the cases to a random expert who may take them; the policy has the rest."""
    plain = policy.route(cases, estimates, heard=heard)
    queue, rows = plain.queue, np.arange(len(cases))
    may = queue.available & (queue.answers == -1).all(1, keepdims=True)
    rates = random_rates(may, share)
    room, budget = policy.rule.room(queue)
    rates *= np.minimum(room / np.maximum(rates.sum(0), 1e-12), 1)
    rates *= min(max(budget, 0) / max(queue.weights @ rates.sum(1), 1e-12), 1)
    extra, money = queue.bills - cheapest(queue)[:, None], np.inf
    if policy.terms.spend is not None:
        floor = cheapest(queue) + (queue.bills * (queue.answers != -1)).sum(1)
        money = max(policy.terms.spend * queue.total - queue.weights @ floor, 0)
        rates *= min(money / max(queue.weights @ (rates * extra).sum(1), 1e-300), 1)
    random = (draws(cases, seed, "explore")[:, None] >= rates.cumsum(1)).sum(1)
    random[random == queue.n_experts] = -1
    # By chance the draws may still exceed a limit. Which cases give way is drawn too.
    order = np.argsort(draws(cases, seed, "give way"))
    for j, places in enumerate(room):
        theirs = order[random[order] == j]
        random[theirs[np.arange(len(theirs)) >= places]] = -1
    sent = order[random[order] >= 0]
    random[sent[queue.weights[sent].cumsum() > budget]] = -1
    random[order[(queue.weights * chosen(extra, random))[order].cumsum() > money]] = -1
    explored = random >= 0
    booked = Booked(
        np.bincount(random[explored], minlength=queue.n_experts),
        float(queue.weights[explored].sum()),
        float(queue.weights @ chosen(queue.bills, random)),
    )
    rest = policy.route(cases, estimates, queue.available & ~explored[:, None], booked, heard)
    expert = np.where(explored, random, rest.decisions.expert)
    agreed = expert == np.where(explored, plain.decisions.expert, expert)
    chance = (1 - rates.sum(1)) * agreed + np.pad(rates, ((0, 0), (0, 1)))[rows, expert]
    routed = Routed(queue, Decisions(expert, rest.decisions.prediction))
    return Explored(routed, np.where(expert >= 0, chance.clip(0, 1), np.nan), explored & ~agreed)
