"""Numbers and specs as they stand in a sentence or a table."""

from l2d.core.settings import specs

Rows = list[list[str]]


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"


def cost(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"


def money(value: float) -> str:
    """In any units, to three digits."""
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def short_rule(spec: str) -> str:
    """A rule's spec without a price of 0 or parameters that are unset."""
    parsed = specs.parse(spec)
    params = {k: v for k, v in parsed.params.items() if v != "none" and (k, v) != ("price", "0")}
    return str(specs.Spec(parsed.name, parsed.first, params))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
