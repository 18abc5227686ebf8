"""Work on a study's rows that folds and models share."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from math import prod
from typing import Any, TypeVar

import numpy as np

from ..core import Measurement
from ..core.arrays import BoolArray, FloatArray
from ..models import Featurizer
from ..preprocess import Survey, survey
from ..study import Row, Study

T = TypeVar("T")
_WHOLE_BYTES = 2**28
_SMALL_VALUES = 2**14


class FeatureCache:
    """Remembers what depends on one row alone, so that nothing passes between patients.

    Rows of sampled training pulses are kept for good. Rows of whole measurements are kept up to
    256 MB. Work goes round the rows in turn, so the first to come stay until their featurizer
    falls out of use.
    """

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._whole: dict[tuple[Featurizer, Row], FloatArray] = {}
        self._whole_bytes = 0
        self._small: dict[Row, tuple[Measurement, Survey]] = {}

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, from the first time that `key` was asked for."""
        if key not in self._kept:
            self._kept[key] = compute()
        value: T = self._kept[key]
        return value

    def load(self, study: Study, row: Row) -> tuple[Measurement, Survey]:
        """A row's measurement and its survey."""
        if row in self._small:
            return self._small[row]
        measurement = study.load(row)
        loaded = measurement, survey(measurement)
        if prod(measurement.pulses.shape) <= _SMALL_VALUES:
            self._small[row] = loaded
        return loaded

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
            yield self._whole[key]
            return
        batches, size = [], 0
        for batch in compute():
            size += batch.nbytes
            if size <= _WHOLE_BYTES:
                batches.append(batch)
            yield batch
        if self._whole_bytes + size > _WHOLE_BYTES:
            self._whole = {old: rows for old, rows in self._whole.items() if old[0] == featurizer}
            self._whole_bytes = sum(rows.nbytes for rows in self._whole.values())
        if size and self._whole_bytes + size <= _WHOLE_BYTES:
            self._whole[key] = np.concatenate(batches)
            self._whole_bytes += size
