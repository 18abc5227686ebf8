"""Spatial refinement of any model's map."""

import numpy as np
from scipy import ndimage

from ..core.arrays import BoolArray, FloatArray
from ..core.measurement import USUAL_PIXEL_MM

# A disc 1 mm across keeps 99% of its centre's probability, and half at 0.48 mm from it.
_SIGMA_MM = 0.15


def refine(
    probabilities: FloatArray, valid: BoolArray, pixel_mm: tuple[float, float] | None
) -> FloatArray:
    """Each pixel's probabilities averaged with those of its valid neighbours."""
    sigma = _SIGMA_MM / np.array(pixel_mm or USUAL_PIXEL_MM)
    smooth = ndimage.gaussian_filter(
        probabilities * valid[..., None],
        np.minimum(sigma, valid.shape),
        mode="nearest",
        axes=(0, 1),
    )
    total = np.maximum(smooth.sum(axis=-1, keepdims=True), 1e-30)
    return np.where(valid[..., None], smooth / total, probabilities)
