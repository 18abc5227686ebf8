"""The true phase of a sample against its reference, however thick, noisy or lined it is."""

import numpy as np
from scipy import fft, ndimage

from ..core.arrays import BoolArray, ComplexArray, FloatArray

_TURN = 2 * np.pi
_GUIDE_WIDTH_THZ = 0.08  # a standard deviation: wider than absorption lines


def group_delay_ps(cross: ComplexArray, period_ps: float) -> FloatArray:
    """The lag, within one period, at which the envelope of each cross-correlation peaks."""
    size = fft.next_fast_len(4 * cross.shape[-1])
    return np.asarray(np.abs(fft.ifft(cross, size)).argmax(axis=-1) * (period_ps / size))


def unwrapped_phase(
    cross: ComplexArray, frequency_thz: FloatArray, delay_ps: FloatArray, clear: BoolArray
) -> FloatArray:
    """The phase of (count, frequency) cross-spectra, on the branch that meets 0 at 0 THz.

    The delay is taken out first. Each stretch that is `clear` of the noise is then unwrapped
    alone and set beside a smoothed phase, so a slip in an absorption line goes no further.
    """
    ramp = -_TURN * np.outer(delay_ps, frequency_thz)
    rest = cross * np.exp(-1j * ramp)
    width = _GUIDE_WIDTH_THZ / (frequency_thz[1] - frequency_thz[0])
    # Weighted by the root, so that the spectrum's own steep fall hardly drags the guide.
    weight = np.sqrt(np.abs(rest))
    smooth = ndimage.gaussian_filter1d(rest / weight.clip(min=1e-30), width, mode="constant")
    guide = np.unwrap(np.angle(smooth))
    away = np.unwrap(np.angle(rest * np.conj(smooth)))
    starts = ~clear | ~np.pad(clear[:, :-1], ((0, 0), (1, 0)))
    stretch = np.cumsum(starts) - 1
    middle = np.bincount(stretch, (weight * away).ravel()) / np.bincount(stretch, weight.ravel())
    phase = guide + away - _TURN * np.rint(middle / _TURN)[stretch].reshape(away.shape)
    turns = np.rint(_intercept(phase, frequency_thz, np.abs(rest) / frequency_thz) / _TURN)
    return np.asarray(phase - _TURN * turns + ramp)


def _intercept(phase: FloatArray, frequency_thz: FloatArray, weight: FloatArray) -> FloatArray:
    """Where a weighted straight line through each row meets 0 THz."""
    weight = weight / weight.sum(axis=1, keepdims=True)
    centre = (weight @ frequency_thz)[:, None]
    lever = weight * (frequency_thz - centre)
    slope = np.sum(lever * phase, axis=1, keepdims=True) / (lever @ frequency_thz)[:, None]
    return np.asarray(np.sum(weight * phase, axis=1, keepdims=True) - slope * centre)
