"""Numbers and specs as they stand in a sentence or a table."""

from decimal import Decimal

from l2d.core.settings import specs

Rows = list[list[str]]
# How a verdict opens that gives its own reason.
CANNOT_TELL, SPEND_MISSED = "This log cannot tell whether deferring pays", "The spend is missed"


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def money(value: float | None, sign: str = "-") -> str:
    """In any units, to three digits. With the `sign` "+", a gain shows it."""
    return "n/a" if value is None else format(Decimal(f"{round(value, 12):.3g}"), f"{sign}z,f")


def short_rule(spec: str) -> str:
    """A rule's spec without a price of 0 or parameters that are unset."""
    parsed = specs.parse(spec)
    params = {k: v for k, v in parsed.params.items() if v != "none" and (k, v) != ("price", "0")}
    return str(specs.Spec(parsed.name, parsed.first, params))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
