"""A row's labels on the grid of its measurement."""

from typing import TYPE_CHECKING

import numpy as np

from ..core import InputError, Measurement, check_option
from ..core.arrays import TextArray
from ..io.label_images import Legend

if TYPE_CHECKING:
    from . import Row


def row_labels(
    row: "Row", measurement: Measurement, legend: Legend, purpose: str = "train"
) -> TextArray:
    """The label of each pulse, "" where there is none.

    Training takes the first that the row has of `regions`, `mask`, `slide` and `label`.
    Scoring puts `regions` last.
    """
    check_option("purpose", purpose, ("train", "score"))
    use_regions = row.regions and (purpose == "train" or not (row.mask or row.slide or row.label))
    if path := row.regions if use_regions else row.mask:
        from ..io.annotations import read_mask

        _check_scan(measurement, path.name)
        return read_mask(path, legend, measurement.shape, measurement.name).labels
    return np.full(measurement.shape, row.label or "")


def _check_scan(measurement: Measurement, annotation: str) -> None:
    if not measurement.is_scan:
        raise InputError(
            f"{measurement.name} holds points, not a scan, so {annotation} cannot be laid on it. "
            "Name its class in the label column."
        )
