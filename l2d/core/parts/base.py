"""What every kind of part has in common."""

from typing import Any, ClassVar, Self

from l2d.core.parts.task import Task

_ARGUMENTS = "_arguments"


class Part:
    """A plugin's class. It takes only the user's parameters, and raises ValueError for bad ones."""

    kind: ClassVar[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        part = super().__new__(cls)
        # Kept so that a run can record an instance as the spec that would make it again.
        vars(part)[_ARGUMENTS] = args, kwargs
        return part

    def validate(self, task: Task) -> None:
        """Raise `InputError` if this part cannot work on `task`. Called before any training."""


def constructed_with(part: Part) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The positional and the keyword arguments that made a part."""
    return vars(part)[_ARGUMENTS]
