"""The specimen's outline in a scan, found without a model.

The specimen is whatever differs from the empty surroundings. Fat, which barely reflects, differs
from the empty window as much as wet tissue does, although it is dark in a power image.
"""

import numpy as np
from scipy import ndimage

from ..core import InputError, Measurement, spectrum
from ..core.arrays import BoolArray, ComplexArray, FloatArray
from .masks import filled, from_nearest, rim, without_specks

_STEP_THZ = 0.06
_FREQUENCY_THZ = _STEP_THZ * np.arange(3, 28)
# The spectra repeat in time with this period, so these delays stand for all.
_DELAYS_PS = np.linspace(0, 1 / _STEP_THZ, 400, endpoint=False)
_CHUNK = 4096
_ALIKE = 0.95  # the least correlation of two pulses from the same material
_SAME_GAIN = 1.6
_LEAST_SHARE = 0.04  # of the frame, that the surroundings must hold
_LEAST_CONTRAST = 0.04
_EDGE_PX = 4  # how far the spot smears an edge


def outline(measurement: Measurement) -> BoolArray:
    """Which pixels of a scan show the specimen, with bubbles and dead pixels filled in.

    The surroundings are recognised along the frame: by their likeness to the reference or,
    without one, as the strongest signal there. Delay and gain may drift across the scan.
    Nothing is True where the whole scan looks alike and no reference says that it is tissue.
    """
    if not measurement.is_scan:
        raise InputError(f"{measurement.name} holds points. Only a scan has an outline.")
    spectra, measured = _spectra(measurement)
    if not measured.any():
        return measured
    field = filled(ndimage.binary_closing(np.pad(measured, 2), iterations=2)[2:-2, 2:-2])
    frame = rim(field) & measured
    empty = _empty_pulse(spectra[frame], measurement)
    if empty is None:
        return field
    gain, delay_ps, _ = _match(spectra, empty)
    unlike = _difference(spectra, empty, np.ones_like(gain), delay_ps, measured)
    rough = without_specks(_stands_out(unlike, frame) & field)
    clear = measured & ~ndimage.binary_dilation(rough, iterations=2)
    if not rough.any() or not clear.any():
        return rough
    # With the gain and delay of the window nearby, the difference grows in step with the share
    # of the spot that lies on tissue, so the edge is where it reaches half of its height.
    gain, delay_ps = from_nearest(gain, clear), from_nearest(delay_ps, clear)
    unlike = _difference(spectra, empty, gain, delay_ps, measured)
    floor = np.median(unlike[clear])
    half = np.hypot(floor, ndimage.maximum_filter(unlike, 2 * _EDGE_PX - 1) / 2)
    core = ndimage.binary_erosion(rough, iterations=2, border_value=1)
    return without_specks(core | (ndimage.binary_dilation(rough) & field & (unlike > half)))


def _spectra(measurement: Measurement) -> tuple[ComplexArray, BoolArray]:
    """Each pixel's spectrum, scaled to about 1, and whether it has a pulse at all."""
    parts = []
    with np.errstate(all="ignore"):
        for pulses in measurement.batches():
            part = spectrum(pulses, measurement.time_ps, _FREQUENCY_THZ)
            alive = np.isfinite(part).all(axis=1) & (pulses != pulses[:, :1]).any(axis=1)
            parts.append(np.where(alive[:, None], part, 0))
    spectra = np.concatenate(parts).reshape(*measurement.shape, -1)
    return spectra, np.asarray(spectra.any(axis=-1))


def _empty_pulse(frame: ComplexArray, measurement: Measurement) -> ComplexArray | None:
    """The spectrum of the surroundings; None if the reference shows that there are none."""
    frame = frame[:: max(1, len(frame) // 200)].astype(complex)
    geometry, strength = measurement.geometry, np.linalg.norm(frame, axis=1)
    windowless = geometry.mode == "reflection" and geometry.window_index == 1
    if measurement.reference is not None and geometry.reference_kind != "mirror" and not windowless:
        assert measurement.reference_time_ps is not None
        reference = spectrum(measurement.reference, measurement.reference_time_ps, _FREQUENCY_THZ)
        if (alike := _alike(frame, reference)).mean() >= _LEAST_SHARE:
            return _typical(frame[alike], reference)
        # A reference that is unlike the scan in strength is a mirror, or from another set-up.
        if 1 / _SAME_GAIN < strength.max() / np.linalg.norm(reference) < _SAME_GAIN:
            return None
    candidates = frame[:: max(1, len(frame) // 40)]
    groups = np.array([_alike(frame, candidate) for candidate in candidates])
    share = groups.mean(axis=1)
    # Air reflects more strongly from behind a window than tissue does, and transmits more.
    high = np.linalg.norm(frame[:, _FREQUENCY_THZ > 0.7], axis=1)
    merit = share if windowless else (share >= _LEAST_SHARE) * (groups @ high) / share
    best = int(merit.argmax())
    return _typical(frame[groups[best]], candidates[best])


def _alike(spectra: ComplexArray, pulse: ComplexArray) -> BoolArray:
    gain, _, correlation = _match(spectra, pulse)
    return np.asarray((correlation > _ALIKE) & (gain < _SAME_GAIN) & (gain > 1 / _SAME_GAIN))


def _typical(spectra: ComplexArray, pulse: ComplexArray) -> ComplexArray:
    aligned = spectra / _delayed(_match(spectra, pulse)[1])
    return np.asarray(np.median(aligned.real, axis=0) + 1j * np.median(aligned.imag, axis=0))


def _delayed(delay_ps: FloatArray) -> ComplexArray:
    angle = np.multiply.outer(delay_ps, -2 * np.pi * _FREQUENCY_THZ).astype(np.float32)
    return np.asarray(np.cos(angle) + 1j * np.sin(angle))


def _match(spectra: ComplexArray, pulse: ComplexArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The gain and delay that bring `pulse` closest to each spectrum, and their correlation."""
    size = np.linalg.norm(pulse.astype(complex))
    shifted = (pulse / size * _delayed(_DELAYS_PS)).astype(np.complex64).view(np.float32)
    rows, parts = spectra.reshape(-1, len(pulse)), []
    for start in range(0, len(rows), _CHUNK):
        chunk = (rows[start : start + _CHUNK] / size).astype(np.complex64).view(np.float32)
        overlap = chunk @ shifted.T
        best = overlap.argmax(axis=1)
        around = (best[:, None] + (-1, 0, 1)) % len(_DELAYS_PS)
        before, gain, after = np.take_along_axis(overlap, around, axis=1).T
        offset = (after - before) / np.maximum(2 * (2 * gain - before - after), 1e-12)
        strength = np.maximum(np.linalg.norm(chunk, axis=1), 1e-12)
        parts.append([gain, (best + offset) * _DELAYS_PS[1], gain / strength])
    gain, delay_ps, correlation = np.concatenate(parts, axis=1).reshape(3, *spectra.shape[:-1])
    return gain, delay_ps, correlation


def _difference(
    spectra: ComplexArray,
    pulse: ComplexArray,
    gain: FloatArray,
    delay_ps: FloatArray,
    measured: BoolArray,
) -> FloatArray:
    """How far each pixel is from the scaled and delayed `pulse`, as a share of that pulse."""
    size = np.linalg.norm(pulse)
    distance = np.array(
        [
            np.linalg.norm((row - scale[:, None] * pulse * _delayed(delay)) / size, axis=-1)
            for row, scale, delay in zip(spectra, gain, delay_ps, strict=True)
        ]
    )
    return np.asarray(ndimage.median_filter(from_nearest(distance, measured), 3))


def _stands_out(unlike: FloatArray, frame: BoolArray) -> BoolArray:
    floor = np.quantile(unlike[frame], _LEAST_SHARE / 2)
    top = min(unlike.max(), 1.0)
    return np.asarray(unlike > floor + max(0.3 * (top - floor), _LEAST_CONTRAST, floor / 2))
