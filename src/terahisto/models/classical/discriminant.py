"""The random-subspace ensemble of linear discriminants."""

from typing import Any

import numpy as np
from scipy.special import softmax

from ...core.arrays import FloatArray, IntArray
from .estimator import PaperClassifier, mean_and_scale, random_halves

_RIDGE = 1e-9  # of each column's variance; it only matters with fewer rows than columns


class SubspaceDiscriminant(PaperClassifier):
    """The mean posterior of linear discriminants that each see a random half of the columns."""

    learned = ("mean_", "weights_", "intercepts_")

    def __init__(self, learners: int = 30, random_state: Any = 0) -> None:
        self.learners = learners
        self.random_state = random_state

    def _learn(self, rows: FloatArray, codes: IntArray) -> None:
        self.subspaces_ = seen = random_halves(rows.shape[1], self.learners, self.random_state)
        self.mean_, scale = mean_and_scale(rows)
        scaled, sizes = (rows - self.mean_) / scale, np.bincount(codes)
        centres = np.stack([scaled[codes == code].mean(axis=0) for code in range(len(sizes))])
        spread = scaled - centres[codes]
        # Every learner's covariance is a part of this one.
        pooled = spread.T @ spread / max(len(rows) - len(sizes), 1) + _RIDGE * np.eye(len(scale))
        weights = np.zeros((len(seen), len(scale), len(sizes)))
        weights[np.arange(len(seen))[:, None], seen] = np.linalg.solve(
            pooled[seen[:, :, None], seen[:, None, :]], centres.T[seen]
        )
        self.intercepts_ = np.log(sizes / len(rows)) - np.sum(weights * centres.T, axis=1) / 2
        self.weights_ = weights / scale[:, None]

    def probabilities(self, rows: FloatArray) -> FloatArray:
        scores = self.weights_.mT @ (rows - self.mean_).T + self.intercepts_[:, :, None]
        return np.asarray(softmax(scores, axis=1).mean(axis=0).T)
