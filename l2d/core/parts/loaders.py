"""The processes that read lazy inputs ahead of the network."""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from l2d.core.errors import InputError
from l2d.core.settings.config import Config

_MOST_LOADERS = 8
# Elsewhere a new process imports the user's script again, which takes seconds and needs a guard.
_START = "fork" if sys.platform == "linux" else "spawn"


def count_for(config: Config) -> int:
    """The loaders asked for, or else one for each core. In a sweep, `threads` is a run's share."""
    import joblib

    if config.loaders is not None:
        return config.loaders
    return min(config.threads or joblib.cpu_count(), _MOST_LOADERS) if _START == "fork" else 0


def mapped(
    function: Callable[[Any], Any], tasks: Sequence[Any], loaders: int, pinned: bool = False
) -> Iterator[Any]:
    """`function` of each task, in order. Each loader works at most two tasks ahead."""
    import torch

    loaders = min(loaders, len(tasks)) if len(tasks) > 1 else 0
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This DataLoader will create")
            loader: Any = torch.utils.data.DataLoader(
                _Work(function, tasks),  # type: ignore[arg-type]
                batch_size=None,
                collate_fn=_unchanged,
                num_workers=loaders,
                pin_memory=pinned,
                multiprocessing_context=_START if loaders else None,
                generator=torch.Generator(),  # Or it would draw from the one that dropout uses.
            )
            results = iter(loader)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"The inputs cannot be sent to a loader process ({error}). Add --set loaders=0."
        ) from error
    try:
        for result in results:
            if isinstance(result, InputError):
                raise result
            yield result
    except RuntimeError as error:
        if not loaders:
            raise
        cause = str(error).strip().rpartition("\n")[2]
        raise InputError(
            f"A loader process failed ({cause}). If memory or /dev/shm is short, use fewer, "
            "or none with --set loaders=0."
        ) from error
    finally:
        del results  # Stops the processes now, though a traceback may keep this frame.


@dataclass(frozen=True)
class _Work:
    """Hands back an `InputError` as a result, since torch would bury it in a traceback."""

    function: Callable[[Any], Any]
    tasks: Sequence[Any]

    def __len__(self) -> int:
        return len(self.tasks)

    def __getitem__(self, index: int) -> Any:
        try:
            return self.function(self.tasks[index])
        except InputError as error:
            return InputError(str(error))


def _unchanged(result: Any) -> Any:
    return result
