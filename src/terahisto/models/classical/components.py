"""Principal components, centred and unscaled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import FloatArray

_RESOLVED = 1e-14  # of the largest variance; what is weaker is rounding error


@dataclass(frozen=True, eq=False)
class Components:
    """The leading principal axes of some rows.

    Attributes
    ----------
    axes : (components, columns), each with its largest entry positive
    weights : each axis's share of the variance
    """

    mean: FloatArray
    axes: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, rows: FloatArray, most: int) -> Self:
        """Up to `most` axes: fewer if the rows span fewer, but at least one."""
        mean = rows.mean(axis=0, dtype=np.float64)
        centred = rows - mean
        # The smaller of the two product matrices has the same eigenvalues as the larger.
        wide = len(rows) < len(mean)
        products = centred @ centred.T if wide else centred.T @ centred
        variances, vectors = np.linalg.eigh(products)
        kept = min(most, len(rows) - 1, int(np.sum(variances > _RESOLVED * variances[-1])))
        if kept == 0:
            return cls(mean, np.zeros((1, len(mean))), np.zeros(1))
        variances, axes = variances[::-1][:kept], vectors.T[::-1][:kept]
        if wide:
            axes = axes @ centred / np.sqrt(variances)[:, None]
        signs = np.sign(axes[np.arange(kept), np.abs(axes).argmax(axis=1)])
        return cls(mean, axes * signs[:, None], variances / np.trace(products))

    def scores(self, rows: FloatArray) -> FloatArray:
        """The rows' coordinates along the axes, in float64."""
        return (rows - self.mean) @ self.axes.T
