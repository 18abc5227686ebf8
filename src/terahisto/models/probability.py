"""Making class probabilities sharper or softer."""

from collections.abc import Callable

import numpy as np

from ..core.arrays import FloatArray, IntArray

_FLOOR = 1e-12
_LOG2_POWERS = (-7.0, 2.0)


def softmax(scores: FloatArray) -> FloatArray:
    odds = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -80))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def logarithm(probabilities: FloatArray) -> FloatArray:
    """Finite even for a classifier that gives zeros."""
    return np.asarray(np.log(np.maximum(probabilities, _FLOOR)))


def log_loss(probabilities: FloatArray, codes: IntArray) -> float:
    return float(
        -np.sum(_targets(codes, probabilities.shape[1]) * logarithm(probabilities)) / len(codes)
    )


def brier(probabilities: FloatArray, codes: IntArray) -> float:
    return float(
        np.sum((probabilities - _targets(codes, probabilities.shape[1])) ** 2) / len(codes)
    )


def best_power(
    scores: FloatArray, codes: IntArray, loss: Callable[[FloatArray, IntArray], float] = log_loss
) -> float:
    """The factor on log probabilities, 1 / temperature, that gives the least loss."""

    def best(exponents: FloatArray) -> float:
        return float(min(exponents, key=lambda each: loss(softmax(2**each * scores), codes)))

    rough = best(np.arange(_LOG2_POWERS[0], _LOG2_POWERS[1] + 1))
    return float(2 ** best(rough + np.linspace(-0.5, 0.5, 5)))


def _targets(codes: IntArray, count: int) -> FloatArray:
    """They allow for one unseen error, or a few right rows would ask for certainty."""
    doubt = 1 / (len(codes) + 2)
    return np.asarray(((1 - doubt) * np.eye(count) + doubt / count)[codes])
