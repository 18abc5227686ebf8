"""A blend of feature sets and classifiers, weighted by how each does on held-out patients."""

from dataclasses import asdict, dataclass

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ..base import Samples, State
from ..probability import best_power, log_loss, softmax
from .discriminant import Discriminant, Recipe
from .views import View, views_for

_RECIPES = (
    Recipe("linear", 0.002),
    Recipe("linear", 0.03),
    Recipe("linear", 0.3),
    Recipe("quadratic", 0.01),
    Recipe("radial", 0.01),
)
_UNTUNED = Recipe("linear", 0.03)
_UNTUNED_POWER = 0.25
_FOLDS = 5
_MOST_ROWS = 4000  # to compare candidates on
_LEAST_COVERAGE = 0.8  # of each class's rows, for a view to be tried
_TOLERANCE = 0.15  # a candidate whose loss is larger by this share gets 1/e of the weight
_KEPT_PER_KIND = 3


@dataclass(frozen=True)
class Member:
    view: View
    discriminant: Discriminant
    power: float
    loss: float

    def predict_proba(self, rows: FloatArray) -> FloatArray:
        return softmax(self.power * self.discriminant.scores(self.view.features(rows)))


@dataclass(frozen=True)
class Blend:
    """Each row is judged by the best members that apply to it, so it may lack a thickness."""

    members: tuple[Member, ...]

    @classmethod
    def of(cls, samples: Samples, seed: int) -> "Blend":
        some = samples.subset(_spread_over_classes(samples.codes))
        folds = some.inner_folds(_FOLDS, seed)
        members: list[Member] = []
        for view in views_for(samples.rows):
            applies = view.applies(samples.rows)
            coverage = np.bincount(samples.codes, applies) / np.bincount(samples.codes)
            if coverage.min() < _LEAST_COVERAGE:
                continue
            features, codes = view.features(samples.rows[applies]), samples.codes[applies]
            trials = _trials(view, some, folds) or [(1.0, _UNTUNED_POWER, _UNTUNED)]
            members += [
                Member(view, Discriminant.of(features, codes, recipe), power, loss)
                for loss, power, recipe in trials
            ]
        members.sort(key=lambda member: member.loss)
        kinds = [member.view.kind for member in members]
        return cls(
            tuple(m for i, m in enumerate(members) if kinds[:i].count(kinds[i]) < _KEPT_PER_KIND)
        )

    def weights(self, rows: FloatArray) -> FloatArray:
        """(rows, members)."""
        applies = np.column_stack([member.view.applies(rows) for member in self.members])
        losses = np.where(applies, [member.loss for member in self.members], np.inf)
        least = losses.min(axis=1, keepdims=True)
        weights = np.exp((least - losses) / (_TOLERANCE * least.clip(0.05, 0.3)))
        weights[weights < 0.02] = 0
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def predict_proba(self, rows: FloatArray) -> FloatArray:
        blended = np.zeros((len(rows), len(self.members[0].discriminant.means)))
        for member, weight in zip(self.members, self.weights(rows).T, strict=True):
            if (used := weight > 0).any():
                blended[used] += weight[used, None] * member.predict_proba(rows[used])
        return blended

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> "Blend":
        return cls(
            tuple(
                Member(View(**m["view"]), Discriminant(**m["discriminant"]), m["power"], m["loss"])
                for m in state["members"]
            )
        )


def _spread_over_classes(codes: IntArray) -> IntArray:
    """At most about `_MOST_ROWS` indices, with every class among them."""
    every = np.arange(0, len(codes), len(codes) // _MOST_ROWS + 1)
    return np.union1d(every, np.unique(codes, return_index=True)[1])


def _trials(
    view: View, samples: Samples, folds: list[tuple[IntArray, IntArray]]
) -> list[tuple[float, float, Recipe]]:
    """The held-out loss of each recipe on this view, at the power that suits it best."""
    usable = np.flatnonzero(view.applies(samples.rows))
    features, codes = view.features(samples.rows[usable]), samples.codes[usable]
    scores = np.full((len(_RECIPES), len(usable), len(samples.classes)), -np.inf)
    tested = np.zeros(len(usable), bool)
    for train, test in ((np.isin(usable, a), np.isin(usable, b)) for a, b in folds):
        present, train_codes = np.unique(codes[train], return_inverse=True)
        test &= np.isin(codes, present)
        if len(present) < 2 or not test.any():
            continue
        tested |= test
        for recipe, held_out in zip(_RECIPES, scores, strict=True):
            fitted = Discriminant.of(features[train], train_codes, recipe)
            held_out[np.ix_(test, present)] = fitted.scores(features[test])
    if not tested.any():
        return []
    trials = []
    for recipe, held_out in zip(_RECIPES, scores[:, tested], strict=True):
        power = best_power(held_out, codes[tested])
        trials.append((log_loss(softmax(power * held_out), codes[tested]), power, recipe))
    return trials
