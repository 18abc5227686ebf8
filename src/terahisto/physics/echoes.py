"""The two echoes of a window: from its outer face, and from the face that the sample lies on."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..core import Measurement, gate
from ..core.arrays import FloatArray
from .examples import example_pulses, levelled

_REACH_PS = 1.5  # of a pulse, on each side of its peak
_LEAST_SPACING_PS = 3.0
_MOST_LEAD_PS = 3.0
#: The least height beside the strongest echo. Later bounces in the window stay below the second.
_LEAST_EARLIER, _LEAST_LATER = 0.15, 0.4


@dataclass(frozen=True)
class Echoes:
    """When the echoes of a window's outer and inner face arrive."""

    outer_ps: float
    inner_ps: float

    @property
    def outer_span(self) -> tuple[float, float]:
        """The times that hold the outer echo alone."""
        lead_ps = min(_MOST_LEAD_PS, (self.inner_ps - self.outer_ps) / 3)
        return self.outer_ps - lead_ps, self.inner_ps - lead_ps

    @property
    def inner_span(self) -> tuple[float, float]:
        """The times that hold the inner echo alone, up to the next bounce in the window."""
        start_ps, stop_ps = self.outer_span
        return stop_ps, 2 * stop_ps - start_ps


def window_echoes(measurement: Measurement) -> Echoes | None:
    """The echoes in the reference, or without one in the pulses. None if only one was recorded."""
    geometry = measurement.geometry
    if geometry.mode != "reflection" or geometry.window_index == 1:
        return None
    if measurement.reference is None:
        pulses, time_ps = example_pulses(measurement), measurement.time_ps
        energy = np.sum(pulses**2, axis=1)
        pulses = pulses[energy >= np.quantile(energy, 0.75)]
        mirror = False
    else:
        references, time_ps = measurement.references()
        pulses = levelled(references[:: len(references) // 16 + 1].astype(float))
        mirror = geometry.reference_kind == "mirror"
    pairs = [pair for pulse in pulses if (pair := _pair(pulse, time_ps, mirror))]
    if 2 * len(pairs) <= len(pulses):
        return None
    outer_ps, inner_ps = np.median(pairs, axis=0)
    return Echoes(float(outer_ps), float(inner_ps))


def _pair(pulse: FloatArray, time_ps: FloatArray, mirror: bool) -> tuple[float, float] | None:
    """The times of the strongest echo and of its largest copy, if that is large enough."""
    summit = int(np.abs(pulse).argmax())
    after_ps = time_ps - time_ps[summit]
    strongest = pulse * gate(after_ps, -_REACH_PS, _REACH_PS, _REACH_PS / 2)
    size = fft.next_fast_len(2 * len(pulse), real=True)
    correlation = fft.irfft(fft.rfft(pulse, size) * np.conj(fft.rfft(strongest, size)), size)
    heights = np.abs(np.roll(correlation, summit)[: len(pulse)] / correlation[0])
    # Nothing after a mirror's echo is the window's inner face.
    least = np.where(after_ps < 0, _LEAST_EARLIER, np.inf if mirror else _LEAST_LATER)
    heights[(heights < least) | (np.abs(after_ps) < _LEAST_SPACING_PS)] = 0
    if not heights.any():
        return None
    first, second = sorted((summit, int(heights.argmax())))
    return float(time_ps[first]), float(time_ps[second])
