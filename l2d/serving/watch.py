"""Live cases held against training's, a few hundred at a time, as `predict` holds a file."""

import threading

import numpy as np

from l2d.core.progress import log
from l2d.data.cases import Cases, Column
from l2d.models import drift
from l2d.models.encoder import ArrayEncoder, TableEncoder
from l2d.models.features import Category, Feature

_AT_ONCE = 200


class Watch:
    """`changed` says of each feature whether the latest cases differ. It warns as one begins to."""

    def __init__(self, reader: ArrayEncoder | TableEncoder) -> None:
        self._features = reader.features if isinstance(reader, TableEncoder) else []
        self._profiles = reader.profiles if isinstance(reader, TableEncoder) else {}
        self.changed = {each.name: False for each in self._features}
        self._waiting: list[Cases] = []
        self._had_new_values: set[str] = set()
        self._count, self._due = 0, 1  # The first looks come sooner: after 1, 10 and 100 cases.
        self._lock = threading.Lock()

    def see(self, cases: Cases) -> None:
        if not self._features:
            return
        with self._lock:
            self._waiting.append(cases)
            self._count += len(cases)
            if self._count >= self._due:
                self.changed = {each.name: self._has_changed(each) for each in self._features}
                self._waiting, self._count, self._due = [], 0, min(10 * self._due, _AT_ONCE)

    def _has_changed(self, feature: Feature) -> bool:
        name, rows = feature.name, np.arange(self._count)
        if isinstance(feature, Category):
            words = np.concatenate([each.texts[name].values() for each in self._waiting])
            cases = Cases(rows, texts={name: Column.of(words, sort=False)})
        else:
            values = np.concatenate([each.numbers[name] for each in self._waiting])
            cases = Cases(rows, numbers={name: values})
        if name not in self._had_new_values:
            for warning in drift.new_values([feature], self._profiles, cases).values():
                self._had_new_values.add(name)
                log.warning(warning)
        warnings = drift.changes([feature], self._profiles, cases)
        if warnings and not self.changed[name]:
            log.warning(warnings[0])
        return bool(warnings)
