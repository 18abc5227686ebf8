"""Made-up scans, assembled from the training patients' own tissue spectra.

They teach what a few labelled rectangles or a few patients cannot: borders, small foci, and the
spread between patients. The one piece of physics is that reflected fields add, in proportion to
the area of each material under a beam that is wider at lower frequency.
"""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray
from ...features.context import Context
from ..base import Samples

_SIDE = 48
_FINE = 2  # tissue is laid out on a grid this much finer than the pixels
_CELLS = (3, 9)
_FOCI = 4
_FOCUS_RADIUS_PX = (1.8, 5.0)
_INTERIOR_SHARE = 0.4
_LEAST_INTERIOR = 6
PATIENT_SPREAD = 1.2
BORROW = 1.0
TEXTURE = 1.0


@dataclass(frozen=True)
class Tissues:
    """For each class: the mean spectrum, and factors whose random sums vary as the real ones do."""

    means: FloatArray
    patients: list[FloatArray]
    texture: list[FloatArray]
    noise: list[FloatArray]
    spot: FloatArray

    @classmethod
    def of(cls, samples: Samples, frequency_thz: FloatArray) -> "Tissues":
        context = Context.of(samples.rows)
        spectra = context.spectra
        unevenness = np.sum((spectra[:, 1] - spectra[:, 3]) ** 2, axis=1)
        means, patients, texture, noise = [], [], [], []
        for code in range(len(samples.classes)):
            centres, slow, fast = [], [], []
            for patient in np.unique(samples.patients[samples.codes == code]):
                own = np.flatnonzero((samples.codes == code) & (samples.patients == patient))
                count = max(_LEAST_INTERIOR, int(_INTERIOR_SHARE * len(own)))
                interior = spectra[own[np.argsort(unevenness[own])[:count]]]
                centres.append(interior[:, 0].mean(axis=0))
                slow.append(interior[:, 1] - interior[:, 1].mean(axis=0))
                fast.append(interior[:, 0] - interior[:, 1])
            means.append(np.mean(centres, axis=0))
            patients.append(_factors(centres - means[-1]))
            texture.append(_factors(np.concatenate(slow)))
            noise.append(_factors(np.concatenate(fast)))
        return cls(np.array(means), patients, texture, noise, np.median(context.spot, axis=0))


def _factors(deviations: FloatArray) -> FloatArray:
    """A square matrix F such that standard normal rows times F have this covariance."""
    variances, axes = np.linalg.eigh(deviations.T @ deviations / max(1, len(deviations) - 1))
    return np.asarray((axes * np.sqrt(variances.clip(0))).T, np.float32)
