"""Trading specificity for a chosen cancer sensitivity."""

from dataclasses import dataclass

import numpy as np

from ..core import InputError
from ..core.arrays import FloatArray, IntArray

_LEVELS = np.linspace(0, 1, 1001)


@dataclass(frozen=True)
class SensitivityCurve:
    """For each sensitivity, the weight on cancer that reached it in held-out patients."""

    cancer: IntArray
    weights: FloatArray

    @classmethod
    def of(cls, probabilities: FloatArray, codes: IntArray, cancer: IntArray) -> "SensitivityCurve":
        true = probabilities[np.isin(codes, cancer)]
        needed = np.delete(true, cancer, axis=1).max(axis=1) / true[:, cancer].max(axis=1)
        return cls(cancer, 1.001 * np.quantile(needed, _LEVELS, method="higher"))

    def apply(self, probabilities: FloatArray, sensitivity: float) -> FloatArray:
        """Probabilities weighted toward cancer, where the plain ones fall short of the target."""
        weighted = probabilities.copy()
        level = np.searchsorted(_LEVELS, sensitivity - 1e-9)
        weighted[..., self.cancer] *= max(1.0, self.weights[level])
        return np.asarray(weighted / weighted.sum(axis=-1, keepdims=True))


def check_sensitivity(sensitivity: float) -> None:
    if not isinstance(sensitivity, float | int) or not 0 < sensitivity < 1:
        raise InputError(f"sensitivity is {sensitivity!r}. Give a fraction such as 0.95.")
