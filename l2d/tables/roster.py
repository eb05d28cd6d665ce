"""A roster: who is in, how many cases each takes, and at what price."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from l2d.base.errors import InputError, listing, unknown
from l2d.base.progress import log
from l2d.data import names
from l2d.data.terms import Roster
from l2d.tables.numbers import Numbers
from l2d.tables.table import Table


def read_roster(source: Any, experts: Sequence[str], decimal: str = "auto") -> Roster:
    """From a table of `expert`, `capacity` and optionally `price`, or from `{name: capacity}`.

    Whoever is not listed is absent. An empty capacity is no limit.
    """
    if isinstance(source, Mapping) and "capacity" not in source:
        source = {"expert": list(source), "capacity": list(source.values())}
    table = Table(source, ["expert", "capacity"])
    column, numbers = table.text("expert"), Numbers(table, decimal)
    who = names.positions(column, experts)
    for row in np.flatnonzero(who < 0)[:1]:
        error = unknown("expert", column.values()[row], experts)
        raise InputError(f"{table.where(row)}: {error} A new reviewer joins through --reviews.")
    for expert in np.flatnonzero(np.bincount(who) > 1)[:1]:
        raise InputError(f"{table.name} lists {experts[expert]} more than once. Keep one row.")
    used = ("expert", "capacity", "price", *table.unnamed)
    if others := [name for name in table.columns if names.key(name) not in used]:
        log.warning(f"A roster has expert, capacity and price. Not used: {listing(others)}.")
    roster = Roster(np.zeros(len(experts)), np.zeros(len(experts)))
    capacities = numbers.require("capacity", "a number of cases", empty=np.inf)
    for row in np.flatnonzero(capacities != np.floor(capacities))[:1]:
        raise InputError(f"{table.where(row)}: a capacity is a whole number of cases. Round it.")
    roster.capacities[who] = capacities
    if "price" in table:
        roster.prices[who] = numbers.require("price", "a price of 0 or more", empty=0)
    return roster
