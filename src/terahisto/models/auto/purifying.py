"""Taking the neighbours' share out of labelled pixels.

At low frequency the beam is so wide that nearly every labelled pixel holds some of the materials
around it. How its neighbourhoods differ from one scale to the next tells how much of which.
"""

import numpy as np
from scipy.special import ndtr

from ...core.arrays import FloatArray, IntArray

_DISTANCES_PX = np.array([0.7, 1.7, 3.5, 7.0, 12.0])
_RIDGE = 1e-3
_ROUNDS = 2


def purified(spectra: FloatArray, codes: IntArray, sigma_px: FloatArray) -> FloatArray:
    """(pixels, scales, values) as they would be deep inside their own class.

    `sigma_px` is the width of the beam and the neighbourhood together, by scale and value.
    """
    coverage = ndtr(-_DISTANCES_PX[:, None, None] / sigma_px)
    members = [codes == code for code in range(codes.max() + 1)]
    pure = spectra.copy()
    for _ in range(_ROUNDS):
        means = np.array([pure[own, 1].mean(axis=0) for own in members])
        for code, own in enumerate(members):
            contrasts = np.delete(means, code, axis=0) - means[code]
            leaks = (contrasts[:, None, None] * coverage).reshape(-1, *sigma_px.shape)
            design = _unevenness(leaks)
            gram = design @ design.T
            ridge = (_RIDGE * np.trace(gram) / len(gram) + 1e-12) * np.eye(len(gram))
            amounts = _unevenness(spectra[own]) @ np.linalg.solve(gram + ridge, design).T
            pure[own] = spectra[own] - np.tensordot(amounts, leaks, 1)
    return pure


def _unevenness(spectra: FloatArray) -> FloatArray:
    return np.diff(spectra[:, 1:], axis=1).reshape(len(spectra), -1)
