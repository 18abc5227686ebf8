"""Principal components, centred and unscaled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import FloatArray

# Shares of the largest variance.
_CLEAR = 1e-10
_ROUNDING = 1e-24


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
        variances, axes = _leading(centred, min(most, len(rows) - 1, len(mean)))
        if not len(axes):
            return cls(mean, np.zeros((1, len(mean))), np.zeros(1))
        signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
        return cls(mean, axes * signs[:, None], variances / np.vdot(centred, centred))

    def scores(self, rows: FloatArray) -> FloatArray:
        """The rows' coordinates along the axes, in float64."""
        return (rows - self.mean) @ self.axes.T


def _leading(centred: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Sums of squares along the first `count` axes, and those axes."""
    # The smaller product matrix is quickest, but blurs weak axes, such as ESER's outliers leave.
    wide = centred.shape[0] < centred.shape[1]
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    squares, axes = squares[::-1][:count], vectors.T[::-1][:count]
    if count and squares[-1] > _CLEAR * squares[0]:
        return squares, axes @ centred / np.sqrt(squares)[:, None] if wide else axes
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    count = min(count, int(np.sum(lengths**2 > _ROUNDING * lengths[0] ** 2)))
    return lengths[:count] ** 2, axes[:count]
