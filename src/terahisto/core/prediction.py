"""What a model says about each pulse of a measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .arrays import BoolArray, FloatArray, TextArray
from .shown import Shown

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

STATUSES = ("ok", "uncertain", "unknown", "invalid")


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Shown):
    """Class probabilities and a status for each pulse.

    Attributes
    ----------
    classes : names, in the order of the last axis of `probabilities`
    probabilities : (*measurement.shape, classes); equal for all classes where invalid
    status : "ok", "uncertain" (classes compete), "unknown" (unlike all training data) or
        "invalid" (missing, dead or clipped pulse)
    name, pixel_mm, pulse_names : as in the measurement
    simulated : whether the measurement or the model's training data was simulated
    layers : further values for each pulse that a model family offers, by name
    notes : what the reader of the result should know, as sentences
    """

    classes: tuple[str, ...]
    probabilities: FloatArray
    status: TextArray
    name: str = "measurement"
    pixel_mm: tuple[float, float] | None = None
    pulse_names: tuple[str, ...] = ()
    simulated: bool = False
    layers: Mapping[str, FloatArray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.status.shape

    @property
    def is_scan(self) -> bool:
        return self.status.ndim == 2

    @cached_property
    def valid(self) -> BoolArray:
        return np.asarray(self.status != "invalid")

    @cached_property
    def labels(self) -> TextArray:
        """The most probable name for each pulse; "" where invalid."""
        return np.where(self.valid, np.array(self.classes)[self.probabilities.argmax(-1)], "")

    @property
    def tally(self) -> str:
        """How many pulses have each label, such as "2 cancer, 1 fat (uncertain)"."""
        doubt = np.where(self.valid & (self.status != "ok"), " (" + self.status + ")", "")
        words = np.where(self.valid, self.labels + doubt, "invalid")
        names, counts = np.unique(words, return_counts=True)
        return ", ".join(f"{count:,} {name}" for name, count in zip(names, counts, strict=True))

    def to_frame(self) -> "pd.DataFrame":
        """A table with one row for each pulse."""
        from .export import prediction_frame

        return prediction_frame(self)

    def to_xarray(self) -> "xr.Dataset":
        """Labelled arrays with their coordinates. Needs xarray."""
        from .export import prediction_xarray

        return prediction_xarray(self)

    def __repr__(self) -> str:
        return f"<Prediction {self.name!r}: {self.tally}{', simulated' if self.simulated else ''}>"
