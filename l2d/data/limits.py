"""The largest problem that is taken on."""

from l2d.core.errors import InputError

MAX_CLASSES = 1_000
MAX_PAIRS = 200_000_000


def check_size(cases: int, classes: int, experts: int) -> None:
    """Refuse a problem whose arrays would not fit in an ordinary machine's memory."""
    if classes > MAX_CLASSES:
        raise InputError(
            f"There are {classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that the label is the right column, or merge rare classes."
        )
    if max(cases, classes**2) * experts > MAX_PAIRS:
        raise InputError(
            f"{experts:,} experts are too many for {cases:,} cases and {classes:,} classes: "
            f"cases × experts and classes² × experts may each reach {MAX_PAIRS:,}. "
            "Check that the reviewer is the right column, or use fewer cases."
        )
