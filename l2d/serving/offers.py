"""What a waiting case is worth to each expert, and which one a free expert should take."""

from collections.abc import Sequence

import numpy as np

from l2d.core.files import Json
from l2d.core.parts.queue import Queue
from l2d.data import names
from l2d.data.cases import Cases
from l2d.data.estimates import Estimates
from l2d.data.feedback import Answers
from l2d.policy.draws import draws
from l2d.policy.routed import Routed
from l2d.policy.spending import ShadowPrices
from l2d.serving import replies
from l2d.serving.books import Turn
from l2d.serving.ledger import Offer, Record, Ticket
from l2d.serving.replies import rows_of

_FIRST = 1e25  # The priority of a case that was drawn at random, which is above any gain's.
# How sharply the chance of finishing in time rises with the time left, over that expected.
_STEEPNESS = 4


def offered(
    turn: Turn, records: Sequence[Record], cases: Cases, estimates: Estimates
) -> list[Json]:
    """Give the tickets their offers, by gain per minute. Returns each case's decision so far."""
    routed = _routed(turn, records, cases, estimates)
    queue, policy = routed.queue, turn.team.policy
    gains = _gains(routed)
    minutes = np.zeros(queue.available.shape) if queue.minutes is None else queue.minutes
    wanted = gains >= 0
    priorities = gains / np.where((minutes > 0) & queue.keeps, minutes, 1)
    for i, record in enumerate(records):
        ticket = record.queued
        done = {*ticket.passed, *(names.key(ask.expert) for ask in record.asks if ask.answered)}
        is_new = not (queue.answers[i] != -1).any()
        if is_new and not queue.keeps:
            wanted[i] = _no_dearer_than_the_best(queue, i, gains[i], np.isin(policy.keys, [*done]))
        ticket.offers, ticket.offered_under = {}, turn.team.digest
        ticket.is_wanted = is_new and (ticket.is_wanted or bool(wanted[i].any()))
        for j in np.flatnonzero(queue.available[i]).tolist():
            expert = policy.keys[j]
            is_drawn = is_new and expert == ticket.explorer
            if (is_drawn or wanted[i, j]) and expert not in done:
                priority = _FIRST / max(ticket.due, 1) if is_drawn else float(priorities[i, j])
                ticket.offers[expert] = priority, float(minutes[i, j]), float(queue.bills[i, j])
            # Where the rule might send it there anyway, the rate of the draw is no propensity.
            ticket.explored = None if is_drawn and wanted[i, j] else ticket.explored
    return [row | {"deferred": False, "expert": None} for row in rows_of(policy, routed)]


def explore(turn: Turn, tickets: Sequence[Ticket], cases: Cases) -> None:
    """Draw a share of new cases, each for someone who may take it and works before it is due."""
    policy, seats = turn.team.policy, turn.team.seats
    if not policy.explore:
        return
    may = np.broadcast_to(policy.available(cases, policy.terms), (len(cases), len(policy.keys)))
    uniform = draws(cases, policy.config.seed, "explore") / policy.explore
    for i in np.flatnonzero(uniform < 1).tolist():
        ticket, team = tickets[i], [policy.keys[j] for j in np.flatnonzero(may[i])]
        shifts = {expert: seat.shift for expert in team if (seat := seats.get(expert))}
        works = turn.now, ticket.due, turn.period.zone
        team = [each for each in team if not (shift := shifts.get(each)) or shift.meets(*works)]
        if team:
            ticket.explorer = team[int(uniform[i] * len(team))]
            ticket.explored = policy.explore / len(team)


def ranked(offers: Sequence[Offer], now: float) -> list[Offer]:
    """Best first. A review that may well end too late is worth that much less."""

    def worth(offer: Offer) -> float:
        if offer.priority <= 0:
            return offer.priority
        return offer.priority / (1 + (60 * offer.minutes / (offer.due - now)) ** _STEEPNESS)

    return sorted(offers, key=worth, reverse=True)


def _no_dearer_than_the_best(
    queue: Queue, case: int, gains: np.ndarray, done: np.ndarray
) -> np.ndarray:
    """Who may take a case that has no model to stay with."""
    gains, prices = np.where(done, -np.inf, gains), queue.case_prices[case]
    return np.isfinite(gains) & (prices <= prices[gains.argmax()])


def _routed(turn: Turn, records: Sequence[Record], cases: Cases, estimates: Estimates) -> Routed:
    policy, heard = turn.team.unlimited, None
    if any(ask.answered for record in records for ask in record.asks):
        each = [replies.heard(record, policy) for record in records]
        said = np.concatenate([answers.dense() for answers in each])
        heard = Answers.from_dense(said, np.concatenate([a.laid_out(a.confidence) for a in each]))
    free = ShadowPrices(np.zeros(len(policy.keys)))
    return policy.route(cases, estimates, heard=heard, shadow_prices=free)


def _gains(routed: Routed) -> np.ndarray:
    """N×J, what the rule bid. One that bids nothing wants the expert whom it named."""
    queue = routed.queue
    if not queue.bids:
        return np.where(routed.decisions.expert[:, None] == np.arange(queue.n_experts), 1, -np.inf)
    return queue.bids[-1][0] - (0 if queue.charges is None else queue.charges)
