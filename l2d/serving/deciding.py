"""Cases that get their expert as they come, with each period's limits spread over its cases."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from l2d.core.files import Json
from l2d.data import names
from l2d.data.cases import Cases
from l2d.policy.routed import Routed
from l2d.policy.volume import arrived
from l2d.serving import replies
from l2d.serving.books import Turn
from l2d.serving.ledger import Ask, Record
from l2d.serving.replies import rows_of
from l2d.tables.records import BadField


def decided(turn: Turn, new: Mapping[str, Json], cases: Cases) -> list[Record]:
    """The records of new cases. One that a limit kept from its review is marked `unreviewed`."""
    team, page, time, ids = turn.team, turn.page, turn.time, iter(new)
    usage, volume = turn.outlook()
    parts, usage = team.stream.decide(cases, team.predictor.estimates(cases), usage, volume)
    page.state.usage, records = arrived(usage, turn.phase, len(cases)), []
    for routed in parts:
        bids = routed.queue.bids
        best = bids[-1][0].max(1, initial=0) if bids else np.zeros(len(routed.queue))
        for position, row in enumerate(rows_of(team.policy, routed)):
            case = next(ids)
            records.append(
                record := Record(case, turn.run, time, new[case], {"id": case, **row}, [])
            )
            if row["deferred"]:
                record.asks.append(
                    _ask(routed, position, row["expert"], row.get("asked_prob", 1.0))
                )
                continue
            page.settle(record, time)
            if best[position] > 0:
                record.decision["unreviewed"] = True
                page.state.unreviewed += 1
    return records


def go_on(turn: Turn, record: Record) -> None:
    """After an answer: the final label, or whom to ask next."""
    try:
        after = _next_step(turn, record)
    except BadField:
        after = replies.as_answered(record, turn.team.policy)
    record.latest = record.now | after
    if not after["deferred"]:
        turn.page.settle(record, turn.time)


def weigh_answers(turn: Turn, record: Record) -> None:
    """After a correction: the label anew. Nobody further is asked for it."""
    policy = turn.team.policy
    try:
        nobody = np.zeros((1, len(policy.keys)), bool)
        scored = turn.team.scored({record.id: record.inputs})
        (after,) = rows_of(
            policy, policy.route(*scored, nobody, heard=replies.heard(record, policy))
        )
    except BadField:
        after = replies.as_answered(record, policy)
    label = ("prediction", "model_confidence", "answered_by")
    record.latest = record.now | {name: after[name] for name in label if name in after}
    if not record.now["deferred"]:
        turn.page.settle(record, turn.time)


def _next_step(turn: Turn, record: Record) -> Json:
    team, policy, (usage, volume) = turn.team, turn.team.policy, turn.outlook()
    case, estimates = team.scored({record.id: record.inputs})
    # Whoever was asked already and has yet to answer keeps the case, and is not counted twice.
    waiting, spare = {names.key(ask.expert): ask for ask in record.asks if not ask.answered}, usage
    for who, ask in waiting.items():
        spare = spare.without(who, ask.booked)
    routed = team.stream.go_on(case, estimates, replies.heard(record, policy), spare, volume)
    (row,), expert = rows_of(policy, routed), int(routed.decisions.expert[0])
    if expert >= 0 and policy.keys[expert] not in waiting:
        record.asks.append(_ask(routed, 0, row["expert"], 1.0))
        booked = policy.book(usage, routed.queue, routed.decisions.expert)
        turn.page.state.usage = replace(booked, deferred=usage.deferred)
    return {name: cell for name, cell in row.items() if not name.startswith("audit")}


def _ask(routed: Routed, position: int, name: str, propensity: float) -> Ask:
    queue, pair = routed.queue, (position, routed.decisions.expert[position])
    minutes = 0.0 if queue.minutes is None else float(queue.minutes[pair])
    return Ask(name, propensity, float(queue.bills[pair]), booked=minutes)
