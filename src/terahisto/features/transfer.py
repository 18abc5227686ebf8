"""What a sample does to each pulse by itself: attenuation, phase and delay in bands."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core import Measurement
from ..core.arrays import BoolArray, ComplexArray, FloatArray
from ..preprocess import Survey
from ..preprocess.bands import Bands
from ..preprocess.standard import Standard

_FAINTEST = 1e-5


class Transfer(NamedTuple):
    """The parts of a row. The ratio to the reference has the bulk delay taken out.

    Attributes
    ----------
    delay_ps : after the reference or, without one, on the absolute time axis
    thickness_mm : 0 where unknown
    referenced : 1 where the measurement had its own reference
    """

    real: FloatArray
    imaginary: FloatArray
    log_amplitude: FloatArray
    phase: FloatArray
    delay_ps: FloatArray
    thickness_mm: FloatArray
    referenced: FloatArray

    @classmethod
    def of(cls, rows: FloatArray) -> "Transfer":
        return cls(*np.split(rows[:, :-3], 4, axis=1), *np.split(rows[:, -3:], 3, axis=1))


@dataclass(frozen=True)
class TransferRows:
    """Rows for points, and for scans in which no two pixels need share an arrival time."""

    bands: Bands
    standard: Standard

    def batches(
        self, measurement: Measurement, survey: Survey, wanted: BoolArray
    ) -> Iterator[FloatArray]:
        count = np.count_nonzero(wanted)
        reference, reference_ps = self._references(measurement, survey, wanted)
        arrival_ps = survey.arrival_ps[wanted]
        thickness_mm = 0.0 if measurement.thickness_mm is None else measurement.thickness_mm
        scalars = np.column_stack(
            [
                arrival_ps - reference_ps,
                np.broadcast_to(thickness_mm, wanted.shape)[wanted],
                np.full(count, measurement.reference is not None),
            ]
        )
        stop = 0
        for pulses in measurement.batches(wanted):
            part = slice(stop, stop := stop + len(pulses))
            spectra = self.bands.spectra(pulses, measurement.time_ps, arrival_ps[part])
            ratio = self.bands.ratio(spectra, reference[part] if len(reference) > 1 else reference)
            size = np.log(np.abs(ratio) + _FAINTEST)
            yield np.hstack([ratio.real, ratio.imag, size, _phase(ratio), scalars[part]])

    def _references(
        self, measurement: Measurement, survey: Survey, wanted: BoolArray
    ) -> tuple[ComplexArray, FloatArray]:
        """One spectrum and arrival for all the wanted pulses, or one for each."""
        if measurement.reference is None:
            return self.standard.spectrum_for(measurement, survey)[None], np.zeros(1)
        spectra, arrival_ps = self.bands.reference_spectra(measurement)
        return (spectra[wanted], arrival_ps[wanted]) if len(spectra) > 1 else (spectra, arrival_ps)


def _phase(ratio: ComplexArray) -> FloatArray:
    """Unwrapped outward from a band a quarter of the way up, where the signal is strong."""
    wrapped = np.angle(ratio)
    unwrapped = np.unwrap(wrapped)
    anchor = ratio.shape[1] // 4
    return np.asarray(unwrapped + (wrapped - unwrapped)[:, anchor, None])
