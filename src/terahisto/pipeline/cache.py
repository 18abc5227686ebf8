"""Work on a study's rows that folds and models share."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..core import Measurement
from ..core.arrays import BoolArray, FloatArray
from ..models import Featurizer
from ..preprocess import Survey, survey
from ..study import Row, Study

T = TypeVar("T")
_WHOLE_BYTES = 2**29


class FeatureCache:
    """Remembers what depends on one row alone, so that nothing passes between patients.

    Rows of sampled training pulses are kept for good. Rows of whole measurements are kept up to
    half a gigabyte, dropping the oldest.
    """

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._whole: OrderedDict[tuple[Featurizer, Row], FloatArray] = OrderedDict()
        self._whole_bytes = 0

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, from the first time that `key` was asked for."""
        if key not in self._kept:
            self._kept[key] = compute()
        value: T = self._kept[key]
        return value

    def load(self, study: Study, row: Row) -> tuple[Measurement, Survey]:
        """A row's measurement and its survey."""
        measurement = study.load(row)
        if measurement.is_scan:
            return measurement, survey(measurement)
        return measurement, self.remember(("survey", row), lambda: survey(measurement))

    def chosen_rows(
        self, featurizer: Featurizer, study: Study, row: Row, chosen: BoolArray
    ) -> FloatArray:
        """Rows for the chosen pulses of a study's row."""

        def compute() -> FloatArray:
            measurement, found = self.load(study, row)
            if (featurizer, row) in self._whole or np.array_equal(chosen, found.valid):
                every = partial(featurizer.batches, measurement, found, found.valid)
                batches = self.valid_rows(featurizer, row, every)
                return np.concatenate(list(batches))[chosen[found.valid]]
            return np.concatenate(list(featurizer.batches(measurement, found, chosen)))

        return self.remember((featurizer, row, np.packbits(chosen).tobytes()), compute)

    def valid_rows(
        self, featurizer: Featurizer, row: Row, compute: Callable[[], Iterator[FloatArray]]
    ) -> Iterator[FloatArray]:
        """Rows for all valid pulses of a study's row, in batches."""
        key = (featurizer, row)
        if key in self._whole:
            self._whole.move_to_end(key)
            yield self._whole[key]
            return
        batches, size = [], 0
        for batch in compute():
            size += batch.nbytes
            if size <= _WHOLE_BYTES:
                batches.append(batch)
            yield batch
        if 0 < size <= _WHOLE_BYTES:
            self._whole[key] = np.concatenate(batches)
            self._whole_bytes += size
            while self._whole_bytes > _WHOLE_BYTES:
                self._whole_bytes -= self._whole.popitem(last=False)[1].nbytes
