"""A fitted family: from feature rows to raw probabilities and strangeness."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..models import Family, Featurizer
from ..models.base import Classifier
from ..models.novelty import Novelty


@dataclass(frozen=True)
class Scores:
    """Uncalibrated outputs, one row for each pulse."""

    probabilities: FloatArray
    strangeness: FloatArray
    layers: dict[str, FloatArray]
    notes: tuple[str, ...] = ()

    def part(self, rows: slice, notes: tuple[str, ...]) -> "Scores":
        layers = {name: layer[rows] for name, layer in self.layers.items()}
        return Scores(self.probabilities[rows], self.strangeness[rows], layers, notes)


@dataclass(frozen=True)
class Scorer:
    family: Family[Any, Any]
    featurizer: Featurizer
    classifier: Classifier
    novelty: Novelty

    def score(self, batches: Iterable[FloatArray]) -> Scores:
        """The scores of one or more batches, of which only one is held at a time."""
        parts = [
            Scores(
                self.classifier.predict_proba(rows),
                self.novelty.strangeness(rows),
                self.family.layers(self.classifier, rows),
                self.featurizer.notes(rows),
            )
            for rows in batches
        ]
        return Scores(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.strangeness for part in parts]),
            {name: np.concatenate([p.layers[name] for p in parts]) for name in parts[0].layers},
            parts[0].notes,
        )

    def score_each(self, batches: list[FloatArray]) -> list[Scores]:
        """The scores of each small batch, from one call of the classifier."""
        if not batches:
            return []
        scores = self.score([np.concatenate(batches)])
        stops = np.cumsum([len(rows) for rows in batches])
        return [
            scores.part(slice(stop - len(rows), stop), self.featurizer.notes(rows))
            for rows, stop in zip(batches, stops, strict=True)
        ]
