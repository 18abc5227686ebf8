"""Features as scikit-learn transformers, for a user's own Pipeline."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.arrays import FloatArray
from .packets import eser

_PRECISIONS = ("float64", "float32")


class Eser(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`eser` for (count, samples) pulses, with the same settings.

    Attributes
    ----------
    level_ : the level in use; the output has `2**level_` columns
    """

    def __init__(
        self,
        wavelet: str = "db1",
        level: int | None = None,
        *,
        entropy: str = "paper",
        log: bool = False,
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.entropy = entropy
        self.log = log

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Check the settings against the length of the pulses."""
        pulses = validate_data(self, X, ensure_min_features=2, ensure_all_finite=False)
        self._n_features_out = eser(pulses[:1], **self.get_params()).shape[1]
        self.level_ = int(np.log2(self._n_features_out))
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        pulses = validate_data(self, X, reset=False, dtype=_PRECISIONS, ensure_all_finite=False)
        return eser(pulses, **self.get_params())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = list(_PRECISIONS)
        return tags
