"""All that is kept of one file after it has been predicted."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from .. import features, pathology
from ..core import BACKGROUND, Geometry, Measurement, Prediction, cancer_classes, check_option
from ..core.arrays import FloatArray

if TYPE_CHECKING:
    from ..pathology import Margins


@dataclass(frozen=True, eq=False)
class Result:
    """A prediction with what its report needs. It holds no pulses, and can be pickled."""

    prediction: Prediction
    geometry: Geometry
    cancer: tuple[str, ...]
    specimen: str | None = None
    path: Path | None = None
    reading_notes: tuple[str, ...] = ()
    power: FloatArray | None = None
    margins: "Margins | None" = None

    @classmethod
    def of(
        cls,
        measurement: Measurement,
        prediction: Prediction,
        *,
        specimen: str | None = None,
        path: str | os.PathLike[str] | None = None,
        margin_mm: float = 2.0,
        cancer: Iterable[str] | None = None,
    ) -> "Result":
        """Take a scan's power image and margins while its pulses are at hand.

        Parameters
        ----------
        specimen : results that name the same one share a verdict; by default each has its own
        path : the file, which tells it from others of the same name
        margin_mm : an edge with cancer nearer than this is close
        cancer : the classes that mean cancer; by default, those whose names say so
        """
        cancers = (cancer,) if isinstance(cancer, str) else tuple(cancer or ())
        for name in cancers:
            check_option("cancer", name, prediction.classes)
        cancers = cancers or cancer_classes(prediction.classes)
        result = cls(
            prediction,
            measurement.geometry,
            cancers,
            specimen,
            Path(path) if path else None,
            tuple(measurement.metadata.get("notes", ())),
        )
        if not measurement.is_scan:
            return result
        outline = None if BACKGROUND in prediction.classes else pathology.outline(measurement)
        margins = pathology.margins(
            prediction, distance_mm=margin_mm, cancer=cancers, outline=outline
        )
        return replace(result, power=features.band_power(measurement), margins=margins)

    def named(self, name: str) -> "Result":
        margins = self.margins and replace(self.margins, name=name)
        return replace(self, prediction=replace(self.prediction, name=name), margins=margins)
