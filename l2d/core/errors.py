"""The one exception for bad input, and the helpers that word its message."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Bad input that the user can put right. The message names the cause and the fix.

    >>> l2d.create("rule", "bays")
    Traceback (most recent call last):
    l2d.core.errors.InputError: Unknown rule 'bays'. Did you mean 'bayes'?
    """


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    items = [str(name) for name in names]
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def suggestion(name: object, known: Iterable[str], cutoff: float = 0.5) -> str:
    """A question that names the nearest of `known`, or "" if none is near."""
    nearest = difflib.get_close_matches(str(name), list(known), n=1, cutoff=cutoff)
    return f"Did you mean {nearest[0]!r}?" if nearest else ""


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`."""
    names = list(known)
    choices = f"Choose from: {listing(names, 30)}." if names else "There are none; leave it out."
    return InputError(f"Unknown {what} {name!r}. {suggestion(name, names) or choices}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the package {module}, which did not import ({error}). "
            f'In the l2d source folder, run: pip install ".[{extra}]"'
        ) from error
