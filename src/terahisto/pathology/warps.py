"""A smooth warp from a scan to a slide, fitted to their outlines and to landmarks.

The warp is a turn, perhaps mirrored, plus a displacement that has a Gaussian-process prior. Each
round pairs points of the two outlines and asks only that they meet across the outline, since
nothing says where along it they belong. The posterior gives the error at each place, and the
evidence chooses among orientations and among priors. Lengths are shares of the specimen's radius.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..core.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from .silhouette import Silhouette, as_pairs
from .warp_prior import AFFINE_MODES, Prior

_STRAIN, _STRAIN_WEIGHT = 0.07, 2.0  # the bending expected, and how many measurements that is worth
_TAILS = 4.0  # Student's degrees of freedom: a tear or a lost flap is an outlier
_QUANTISED = 0.23  # pixels: an outline is never known better than this
_CORRELATED = 1.3  # neighbouring samples share their errors


@dataclass(frozen=True, eq=False)
class Pairing:
    """What a warp is fitted to.

    Attributes
    ----------
    points : samples of the scan's outline, then the scan's landmarks
    seen : which of the samples are true edge, and not the frame
    coarseness : how much more than the others each sample may be off
    targets : the slide's landmarks
    pixel : the side of the coarser image's pixel
    """

    slide: Silhouette
    points: ComplexArray
    seen: BoolArray
    coarseness: FloatArray
    targets: ComplexArray
    pixel: float

    @classmethod
    def of(cls, slide: Silhouette, scan: Silhouette, marks: FloatArray, count: int) -> "Pairing":
        picked = _evenly(len(scan.points), count)
        # An edge that runs along a row or a column hides its position for many pixels.
        slant = np.sin(2 * np.angle(scan.normals[picked]))
        return cls(
            slide,
            points=np.r_[scan.points[picked], scan.from_pixels(marks[:, 2:])],
            seen=~scan.cut[picked],
            coarseness=1 + 1.2 * np.exp(-((slant / 0.35) ** 2)),
            targets=slide.from_pixels(marks[:, :2]),
            pixel=float(np.sqrt(max(slide.pixel.prod(), scan.pixel.prod()))),
        )

    def prior(self, length: float) -> Prior:
        count = len(self.seen)
        anchors = self.points[_evenly(count, min(count, round(16 + 20 / length)))]
        marks = self.points[count:]
        return Prior(np.r_[anchors, marks[_evenly(len(marks), min(len(marks), 64))]], length)


class _Demands(NamedTuple):
    """Each asks that a point of the scan, `owner`, reach `aim` in the direction `normal`."""

    owner: IntArray
    normal: ComplexArray
    aim: ComplexArray
    weight: FloatArray
    spread: FloatArray
    on_outline: BoolArray


@dataclass(frozen=True, eq=False)
class Warp:
    """A warp, and how well it explains its pairing.

    Attributes
    ----------
    turn : a unit complex number, applied after mirroring
    weights, covariance : the posterior of the prior's modes
    strain, noise : the size of the bending, and of what is left between the outlines
    cost : minus the logarithm of the evidence
    """

    prior: Prior
    turn: complex
    mirrored: bool
    weights: FloatArray
    covariance: FloatArray
    strain: float = _STRAIN
    noise: float = 0.1
    cost: float = np.inf

    @classmethod
    def start(cls, prior: Prior, turn: complex, mirrored: bool) -> "Warp":
        count = prior.modes(prior.anchors[:1]).shape[1]
        return cls(prior, turn, mirrored, np.zeros(count), np.eye(count))

    def __call__(self, points: ComplexArray) -> ComplexArray:
        return self._turned(points) + self.prior.modes(points) @ self.weights

    def variance(self, points: ComplexArray) -> FloatArray:
        """The mean squared distance between where each point lands and where it belongs."""
        modes = self.prior.modes(points)
        fitted = np.sum(modes @ self.covariance * modes.conj(), axis=1).real
        unseen = (2 - np.sum(abs(modes[:, AFFINE_MODES:]) ** 2, axis=1)).clip(0)
        return np.asarray(fitted + unseen * (self.strain * self.prior.length) ** 2)

    def fitted(
        self, pairing: Pairing, prior: Prior, rounds: int, least_noise: float = 0.0
    ) -> "Warp":
        """This warp after further rounds of pairing and fitting, under `prior`."""
        modes, landed = prior.modes(pairing.points), self(pairing.points)
        least_noise = max(least_noise, _QUANTISED * pairing.pixel)
        warp = replace(self, prior=prior, noise=max(self.noise, least_noise))
        for _ in range(rounds):
            # The turn takes up all rotation, so that the prior holds none of it back.
            rest = warp._turned(pairing.points)
            twist = np.exp(1j * np.angle(np.vdot(rest - rest.mean(), landed)))
            rest *= twist
            demands = _demands(pairing, landed, warp.noise)
            warp = warp._solved(demands, modes, rest, landed)
            warp = replace(warp, turn=warp.turn * twist, noise=max(warp.noise, least_noise))
            landed = rest + modes @ warp.weights
        return warp

    def _turned(self, points: ComplexArray) -> ComplexArray:
        return self.turn * (-points.conj() if self.mirrored else points)

    def _solved(
        self, demands: _Demands, modes: ComplexArray, rest: ComplexArray, landed: ComplexArray
    ) -> "Warp":
        owner, normal, aim, weight, spread, on_outline = demands
        # A landmark is always believed, but an outline's far-off points count for less.
        misfit = abs((landed[owner] - aim) / spread) ** 2
        trust = weight * np.where(on_outline, (_TAILS + 1) / (_TAILS + misfit), 1)
        design = (modes[owner] * (normal.conj() / spread)[:, None]).real
        wanted = ((aim - rest[owner]) * normal.conj() / spread).real
        stiffness = np.ones(modes.shape[1])
        stiffness[AFFINE_MODES:] = (self.strain * self.prior.length) ** -2
        precision = design.T * trust @ design + np.diag(stiffness)
        covariance = np.linalg.inv(precision)
        weights = covariance @ (design.T @ (trust * wanted))
        aside = ((landed[owner] - aim) * normal.conj() / spread).imag * on_outline
        left = (design @ weights - wanted) ** 2 + aside**2

        surprise = np.where(on_outline, (_TAILS + 1) * np.log1p(left / _TAILS), left)
        ratio = (_STRAIN / self.strain) ** 2
        cost = weight @ (surprise + 2 * np.log(spread)) + stiffness @ weights**2
        cost += np.linalg.slogdet(precision)[1] - np.log(stiffness).sum()
        cost += _STRAIN_WEIGHT * (ratio - np.log(ratio))

        # MacKay's updates: each size is shared among the modes that the data determine.
        determined = 1 - stiffness * np.diag(covariance)
        energy = np.sum((weights[AFFINE_MODES:] / self.prior.length) ** 2)
        bends = determined[AFFINE_MODES:].sum()
        strain = np.sqrt((energy + _STRAIN_WEIGHT * _STRAIN**2) / (bends + _STRAIN_WEIGHT))
        freedom = max(weight.sum() - determined.sum(), 1.0)
        noise = self.noise * np.sqrt(_CORRELATED * np.sum((trust * left)[on_outline]) / freedom)
        return Warp(
            self.prior, self.turn, self.mirrored, weights, covariance, strain, noise, cost / 2
        )


def _demands(pairing: Pairing, landed: ComplexArray, noise: float) -> _Demands:
    """Each outline's points draw the nearest of the other's, and landmarks their partners."""
    slide, count = pairing.slide, len(pairing.seen)
    edge = as_pairs(landed[:count])
    ahead, behind = slide.tree.query(edge)[1], _evenly(len(slide.points), count)
    owner = np.r_[np.arange(count), KDTree(edge).query(as_pairs(slide.points[behind]))[1]]
    partner = np.r_[ahead, behind]
    normal, aim = slide.normals[partner], slide.points[partner]
    # The samples are some way apart, so a miss along the outline by less than that is none.
    spacing = np.median(abs(np.diff(landed[:count])))
    aim += 1j * normal * ((landed[owner] - aim) * normal.conj()).imag.clip(-spacing, spacing)
    marks = np.tile(np.arange(count, len(landed)), 2)
    return _Demands(
        np.r_[owner, marks],
        np.r_[normal, np.repeat([1, 1j], len(pairing.targets))],
        np.r_[aim, pairing.targets, pairing.targets],
        np.r_[pairing.seen[owner] / 2, np.ones(len(marks))],
        np.r_[noise * pairing.coarseness[owner], np.full(len(marks), pairing.pixel)],
        np.arange(len(owner) + len(marks)) < len(owner),
    )


def _evenly(total: int, count: int) -> IntArray:
    return np.arange(count) * total // max(count, 1)
