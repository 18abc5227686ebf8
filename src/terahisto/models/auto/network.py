"""A small dense network, trained by scikit-learn and stored as its weights."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ..probability import softmax

_HIDDEN = (96, 48)
_BATCH = 512
_ROUNDS = 20
_AVERAGED_ROUNDS = 8


@dataclass(frozen=True)
class Network:
    weights: list[FloatArray]
    biases: list[FloatArray]

    @classmethod
    def of(cls, inputs: FloatArray, codes: IntArray, steps: int, seed: int) -> "Network":
        """Adam for a fixed number of steps, then the mean of the last rounds' weights."""
        from sklearn.neural_network import MLPClassifier

        rng = np.random.default_rng(seed)
        mlp = MLPClassifier(
            _HIDDEN,
            alpha=0.01,
            batch_size=_BATCH,
            learning_rate_init=5e-3,
            shuffle=False,
            random_state=seed,
        )
        history = []
        for _ in range(_ROUNDS):
            drawn = rng.integers(len(codes), size=_BATCH * max(1, steps // _ROUNDS))
            with _interruptible():
                mlp.partial_fit(inputs[drawn], codes[drawn], classes=np.arange(codes.max() + 1))
            history.append([array.copy() for array in (*mlp.coefs_, *mlp.intercepts_)])
        mean = [
            np.mean(arrays, axis=0) for arrays in zip(*history[-_AVERAGED_ROUNDS:], strict=True)
        ]
        return cls(mean[: len(mlp.coefs_)], mean[len(mlp.coefs_) :])

    def predict_proba(self, inputs: FloatArray) -> FloatArray:
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            inputs = np.maximum(inputs @ weight + bias, 0)
        scores = inputs @ self.weights[-1] + self.biases[-1]
        if scores.shape[1] == 1:  # two classes have one logistic output
            scores = np.hstack([np.zeros_like(scores), scores])
        return softmax(scores.astype(float))


@contextmanager
def _interruptible() -> Iterator[None]:
    """scikit-learn turns Ctrl-C into a warning, and goes on with a half-trained round."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted")
        try:
            yield
        except UserWarning as warning:
            if isinstance(warning.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
