"""Which runs may be compared: those of the same data, terms and, seed by seed, test cases."""

from collections.abc import Iterator, Mapping, Sequence

from l2d.comparison.fields import owner
from l2d.comparison.groups import Group
from l2d.comparison.record import Record
from l2d.core.settings import specs

Seeds = Mapping[int, Record]


def blocks_of(groups: Sequence[Group]) -> tuple[list[list[Group]], str | None]:
    """Sets of groups that may be compared, and a note if there are several."""
    blocks: list[tuple[list[Group], dict[int, Record]]] = []
    causes: list[str] = []
    for group in groups:
        found = [_differences(group.records, seeds) for _, seeds in blocks]
        if [] not in found:
            causes += [cause for each in found for cause in each]
            blocks.append(([], {}))
        members, seeds = blocks[[*found, []].index([])]
        members.append(group)
        seeds |= group.records
    note = (
        f"The runs differ in their {' and '.join(dict.fromkeys(causes))}, so they form "
        f"{len(blocks)} blocks, and no metric of one block is compared with another's. To compare "
        "two runs on the same cases and terms, use l2d evaluate RUN --against OLD --dataset LOG."
    )
    return [members for members, _ in blocks], note if causes else None


def rule_price(record: Record) -> str:
    return str(specs.parse(record.fields["rule"]).params.get("price", "0"))


def _differences(ours: Seeds, theirs: Seeds) -> list[str]:
    """Each run meets the other side's of its seed, or else the first."""
    found: list[str] = []
    for seed in sorted({*ours, *theirs}):
        a, b = (side.get(seed) or next(iter(side.values())) for side in (ours, theirs))
        found += _between(a, b)
    return found


def _between(a: Record, b: Record) -> Iterator[str]:
    """A record from a CSV has no digests, and only the fields that told its runs apart."""

    def differ(*names: str) -> bool:
        shared = (name for name in names if name in a.fields and name in b.fields)
        return any(a.fields[name] != b.fields[name] for name in shared)

    if "data" in a.fields and "data" in b.fields:
        other_data = differ("data")
    else:
        other_data = differ(*(name for name in a.fields if owner(name) == "dataset"))
    if a.hashes and b.hashes and a.seed == b.seed:
        other_cases = a.hashes.test_cases != b.hashes.test_cases
    else:
        other_cases = differ("test", "split", "time")
    if other_data or other_cases:
        yield "data" if other_data else "test cases"
    if a.truth != b.truth:
        yield "truths"
    if differ("costs"):
        yield "error costs"
    other_roster = _prices(a) != _prices(b) if a.run and b.run else differ("roster")
    if other_roster or differ("price") or (differ("rule") and rule_price(a) != rule_price(b)):
        yield "prices"
    if differ("spend"):
        yield "spend"


def _prices(record: Record) -> dict[str, float | str]:
    """The roster's prices. With a column of prices, a 0 replaces the logged one, and so counts."""
    assert record.run is not None
    config = record.run.config
    unset = (None,) if config.get("price") else (None, 0)
    seats = config["roster"] or ()
    return {seat["expert"]: seat["price"] for seat in seats if seat.get("price") not in unset}
