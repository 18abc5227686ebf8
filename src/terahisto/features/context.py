"""Rows for reflection scans: each pixel's spectrum, and how it differs from its neighbours'."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..core import Measurement
from ..core.arrays import BoolArray, ComplexArray, FloatArray
from ..preprocess import Survey
from ..preprocess.bands import Bands
from ..preprocess.levelling import levelled_bands
from ..preprocess.standard import Standard
from .spot import spot_width
from .transfer import Transfer, TransferRows

#: Standard deviations of the neighbourhoods, in pixels of the training scans.
SCALES_PX = (0.9, 2.0, 4.5)
_TRUNCATE = 3.0
_VALUES_PER_PIXEL = 200


class Context(NamedTuple):
    """The parts of a row. A spectrum is the real parts of its bands, then the imaginary parts.

    Attributes
    ----------
    spectra : (rows, 1 + scales, 2 × bands): the pixel's own, then each neighbourhood's mean
    levelled : 1 where an empty window gave the tilt and drift
    referenced : 1 where the measurement had an empty window or a reference
    spot : (rows, 2), the scan's `spot_width`
    """

    levelled: FloatArray
    spectra: FloatArray
    referenced: FloatArray
    spot: FloatArray

    @classmethod
    def of(cls, rows: FloatArray) -> "Context":
        spectra = rows[:, 1:-3].reshape(len(rows), 1 + len(SCALES_PX), -1)
        return cls(rows[:, 0], spectra, rows[:, -3], rows[:, -2:])

    @staticmethod
    def inputs(rows: FloatArray) -> FloatArray:
        """The columns to classify by: `levelled` and `spectra`."""
        return rows[:, :-3]


@dataclass(frozen=True)
class ContextRows:
    """
    Attributes
    ----------
    pixel_mm : of the training scans, so that neighbourhoods keep their size on other grids
    seeks_window : whether the training scans showed empty window around the tissue
    """

    bands: Bands
    standard: Standard
    pixel_mm: float | None
    seeks_window: bool

    def batches(
        self, measurement: Measurement, survey: Survey, wanted: BoolArray
    ) -> Iterator[FloatArray]:
        if not measurement.is_scan:
            yield from self._points(measurement, survey, wanted)
            return
        ratio, levelled = levelled_bands(
            measurement, survey, self.bands, self.standard, seek_window=self.seeks_window
        )
        stretch = np.ones(2)
        if self.pixel_mm and measurement.pixel_mm:
            stretch = self.pixel_mm / np.array(measurement.pixel_mm)
        spot = spot_width(ratio, survey.valid, self.bands.centres_thz) / stretch[1]
        facts = [levelled, levelled or measurement.reference is not None, *spot]
        halo = int(_TRUNCATE * sum(SCALES_PX) * stretch[0]) + 2
        for tile in measurement.tiles(_VALUES_PER_PIXEL):
            if wanted[tile].any():
                around = slice(max(0, tile.start - halo), tile.stop + halo)
                inner = slice(tile.start - around.start, tile.stop - around.start)
                image = to_values(ratio[around])
                spectra = neighbourhoods(image, survey.valid[around], stretch)
                yield _rows(spectra[inner][wanted[tile]], facts)

    def band_columns(self, band: int) -> slice:
        return slice(1 + band, -3, self.bands.count)

    def _points(
        self, points: Measurement, survey: Survey, wanted: BoolArray
    ) -> Iterator[FloatArray]:
        """A point is treated as the middle of a wide, even patch whose height is unknown."""
        uses_reference = self.seeks_window or self.standard.replaces_reference
        rows_of = TransferRows(self.bands, self.standard, uses_reference).batches
        for rows in rows_of(points, survey, wanted):
            parts = Transfer.of(rows)
            own = np.hstack([parts.real, parts.imaginary]).astype(np.float32)
            spectra = np.repeat(own[:, None], 1 + len(SCALES_PX), axis=1)
            yield _rows(spectra, [False, points.reference is not None, 0, 0])


def to_values(ratio: ComplexArray) -> FloatArray:
    return np.concatenate([ratio.real, ratio.imag], axis=-1)


def to_complex(values: FloatArray) -> ComplexArray:
    real, imaginary = np.split(values, 2, axis=-1)
    return np.asarray(real + 1j * imaginary)


def neighbourhoods(image: FloatArray, valid: BoolArray, stretch: FloatArray) -> FloatArray:
    """(rows, columns, 1 + scales, channels): the image, then its means over valid neighbours."""
    weighted = np.concatenate([image, np.ones_like(image[..., :1])], axis=-1) * valid[..., None]
    stack = np.empty((*valid.shape, 1 + len(SCALES_PX), image.shape[-1]), np.float32)
    stack[:, :, 0] = image
    for index, (finer, wider) in enumerate(pairwise((0, *SCALES_PX)), start=1):
        sigma = np.minimum(np.sqrt(wider**2 - finer**2) * stretch, valid.shape)
        weighted = ndimage.gaussian_filter(weighted, sigma, truncate=_TRUNCATE, axes=(0, 1))
        stack[:, :, index] = weighted[..., :-1] / np.maximum(weighted[..., -1:], 1e-12)
    return stack


def _rows(spectra: FloatArray, facts: list[float]) -> FloatArray:
    repeated = np.broadcast_to(np.array(facts, np.float32), (len(spectra), len(facts)))
    return np.hstack([repeated[:, :1], spectra.reshape(len(spectra), -1), repeated[:, 1:]])
