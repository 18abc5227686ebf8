"""Making class probabilities sharper or softer."""

import numpy as np

from ..core.arrays import FloatArray, IntArray

_FLOOR = 1e-12
_LOG2_POWERS = (-12.0, 2.0)


def softmax(scores: FloatArray) -> FloatArray:
    odds = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -80))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def logarithm(probabilities: FloatArray) -> FloatArray:
    """Finite even for a classifier that gives zeros."""
    return np.asarray(np.log(np.maximum(probabilities, _FLOOR)))


def log_loss(probabilities: FloatArray, codes: IntArray) -> float:
    """Cross-entropy against targets that allow for one unseen error, as Platt's do.

    Without it, a few rows that are all right would ask for infinite confidence.
    """
    logs = logarithm(probabilities)
    doubt = 1 / (len(codes) + 2)
    return float(-(1 - doubt) * logs[np.arange(len(codes)), codes].mean() - doubt * logs.mean())


def best_power(scores: FloatArray, codes: IntArray, mixing: FloatArray | None = None) -> float:
    """The factor on log probabilities (1 / temperature) with the least loss after `mixing`."""
    after = np.eye(scores.shape[1]) if mixing is None else mixing

    def best(exponents: FloatArray) -> float:
        losses = [log_loss(softmax(2**exponent * scores) @ after, codes) for exponent in exponents]
        return float(exponents[np.argmin(losses)])

    rough = best(np.arange(_LOG2_POWERS[0], _LOG2_POWERS[1] + 1, 2))
    return float(2 ** best(rough + np.linspace(-1, 1, 7)))
