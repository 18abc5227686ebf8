"""Morphing a slide's labels onto a scan, from the two outlines and from landmarks."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from ..core import InputError
from ..core.arrays import BoolArray, ComplexArray, FloatArray, IntArray
from .masks import interpolate, pixel_centres, sample
from .mending import count_pieces, mend
from .orientation import Orientation
from .search import Fit, odds, search
from .silhouette import Silhouette, as_pairs
from .transform import Transform, thinned

_LEAST_PIXELS = 30
_MOST_LANDMARKS = 500
_MOST_CUT = 0.35  # of the scan's outline, that may be its frame
_RIVAL_ODDS = 0.15  # against the best orientation
_RIVAL_DISAGREES = 0.05  # of the labels
_HIGH_STRAIN, _MOST_STRAIN = 0.16, 0.25  # unrelated shapes need more than this to meet
# The rest are shares of the specimen's radius.
_LATTICE_STEP, _MOST_NODES = 0.1, 96
_MISFIT_REACH = 0.25
_MENDING_ERROR = 0.03
_STRAY_LANDMARK = 0.1
_LEAST_ERROR_PX = 0.5


@dataclass(frozen=True, eq=False)
class Registration:
    """A fitted morph.

    Attributes
    ----------
    labels : the slide's labels on the scan's grid
    rivals : other orientations that fit about as well and label otherwise, with their labels
    notes : what to check by eye, as sentences
    """

    transform: Transform
    labels: IntArray
    orientation: Orientation
    rivals: dict[Orientation, IntArray]
    notes: tuple[str, ...]

    @property
    def ambiguity(self) -> str:
        """A sentence that lists the orientations that fit about equally well; "" if one is best."""
        listed = ", ".join(f"'{choice}'" for choice in (self.orientation, *self.rivals))
        return f"The outlines fit about equally well as {listed}." if self.rivals else ""


def morph(
    labels: ArrayLike,
    outline: ArrayLike,
    *,
    landmarks: ArrayLike | None = None,
    orientation: Orientation | str | float | None = None,
    pixel_mm: tuple[float, float] | None = None,
) -> IntArray:
    """A slide's integer labels (0 outside, any size) on the grid of a scan's boolean outline.

    It refuses to guess between orientations that fit about equally well and label differently.
    `register` takes the same options, and also gives the transform and its error.
    """
    found = register(
        labels, outline, landmarks=landmarks, orientation=orientation, pixel_mm=pixel_mm
    )
    if found.rivals:
        raise InputError(f"{found.ambiguity} Choose an orientation, or give landmarks.")
    return found.labels


def register(
    labels: ArrayLike,
    outline: ArrayLike,
    *,
    landmarks: ArrayLike | None = None,
    orientation: Orientation | str | float | None = None,
    pixel_mm: tuple[float, float] | None = None,
    slide_pixel_mm: tuple[float, float] | None = None,
) -> Registration:
    """Find the turn, mirroring, scale and smooth warp that lay a slide on a scan.

    Parameters
    ----------
    labels : the slide's integer labels, 0 outside the tissue
    outline : the specimen in the scan
    landmarks : rows of (slide x, slide y, scan x, scan y), from each image's top left corner
    orientation : roughly how the slide lies, such as "mirrored 90"; by default, all are tried
    pixel_mm, slide_pixel_mm : (row, column) spacing, which matters if pixels are not square
    """
    labels, outline = _checked_labels(labels), _checked_outline(outline)
    marks = _checked_landmarks(landmarks, outline.shape)
    chosen = None if orientation is None else Orientation.parse(orientation)
    small, step = thinned(labels)
    tissue = small != 0
    if tissue.sum() < _LEAST_PIXELS:
        raise InputError("The slide's annotation is empty, or nearly. Outline all of the tissue.")
    mended = mend(tissue) if count_pieces(outline) == 1 else None
    marks[:, :2] /= step
    if mended:
        tissue, marks[:, :2] = mended.mask, mended.forward(marks[:, :2])
    scan = Silhouette.of(outline, np.array(pixel_mm or (1.0, 1.0)))
    slide = Silhouette.of(tissue, np.array(slide_pixel_mm or (1.0, 1.0)), scan.deepest_bay)
    if scan.cut.mean() > _MOST_CUT and len(marks) < 3:
        raise InputError(
            f"The scan's frame cuts off {scan.cut.mean():.0%} of the specimen's outline, which "
            "leaves too little to fit. Give at least three landmarks."
        )

    lattice = _Lattice.over(scan, outline)
    fits = _unfolded(search(slide, scan, marks, chosen), lattice)
    best, chances = fits[0], odds([fit.best for fit in fits])
    places, gaps = _misfit(best, slide, scan)
    notes = _notes(best, slide, scan, marks)
    landed = [fit(lattice.nodes) for fit in fits]
    nearness = np.exp(-(abs(lattice.nodes[:, None] - places) ** 2) / (2 * _MISFIT_REACH**2))
    variance = best.variance(lattice.nodes) + np.max(nearness * gaps, axis=1, initial=0) ** 2
    variance += chances @ abs(np.array(landed) - landed[0]) ** 2 + bool(mended) * _MENDING_ERROR**2
    error_px = np.sqrt(lattice.spread(variance[:, None])[..., 0] / scan.pixel.prod())
    error_px = np.hypot(error_px, _LEAST_ERROR_PX)

    def transform(nodes: ComplexArray) -> Transform:
        source = lattice.spread(slide.to_pixels(nodes))
        source = mended.back(source) if mended else source
        return Transform(step * source, outline, error_px, pixel_mm)

    found = transform(landed[0])
    morphed = found.labels(labels)
    rivals = {
        fit.orientation: other
        for fit, nodes, chance in zip(fits[1:], landed[1:], chances[1:], strict=True)
        if chance > _RIVAL_ODDS * chances[0]
        and np.mean(((other := transform(nodes).labels(labels)) != morphed)[outline])
        > _RIVAL_DISAGREES
    }
    if mended:
        notes.append(f"The slide's {len(mended.shifts)} pieces were moved together before the fit.")
    return Registration(found, morphed, best.orientation, rivals, tuple(notes))


@dataclass(frozen=True, eq=False)
class _Lattice:
    """A coarse grid over the scan. A warp is smooth, so it is computed only there."""

    nodes: ComplexArray
    inside: BoolArray
    pixels: FloatArray  # the scan's pixels, as (x, y) of this grid

    @classmethod
    def over(cls, scan: Silhouette, outline: BoolArray) -> "_Lattice":
        sides = np.array(outline.shape)
        shape = tuple(min(ceil(n), _MOST_NODES) + 1 for n in sides * scan.pixel / _LATTICE_STEP)
        stride = (sides / (np.array(shape) - 1))[::-1]
        places = (pixel_centres(shape) - 0.5) * stride
        pixels = pixel_centres(outline.shape) / stride + 0.5
        return cls(scan.from_pixels(places).ravel(), sample(outline, places), pixels)

    def spread(self, values: FloatArray) -> FloatArray:
        """(nodes, channels) as (rows, columns, channels) of the scan."""
        return interpolate(values.reshape(*self.inside.shape, -1), self.pixels)

    def folds(self, landed: ComplexArray, mirrored: bool) -> bool:
        down, across = np.gradient(landed.reshape(self.inside.shape))
        area = (across.conj() * down).imag * (-1 if mirrored else 1)
        return bool((area[self.inside] <= 0).any())


def _unfolded(fits: list[Fit], lattice: _Lattice) -> list[Fit]:
    """The fits that do not fold, after leaving out their least smooth warps if need be."""
    kept = []
    for fit in fits:
        stiffer = (Fit(fit.warps[:count]) for count in range(len(fit.warps), 0, -1))
        flat = (f for f in stiffer if not lattice.folds(f(lattice.nodes), f.best.mirrored))
        if found := next(flat, None):
            kept.append(found)
    if not kept:
        raise InputError(
            "The slide would have to fold to fit the scan. Check that each landmark pair is the "
            "same place, and that the two show the same specimen."
        )
    return sorted(kept, key=lambda fit: fit.best.cost)


def _misfit(fit: Fit, slide: Silhouette, scan: Silhouette) -> tuple[ComplexArray, FloatArray]:
    """Points of the scan's outline, and how far from the slide's each still lands."""
    places = scan.points[~scan.cut][::8]
    return places, slide.tree.query(as_pairs(fit(places)))[0]


def _notes(fit: Fit, slide: Silhouette, scan: Silhouette, marks: FloatArray) -> list[str]:
    """What went less well. A fit that failed is refused."""
    if fit.best.strain > _MOST_STRAIN and len(marks) < 3:
        raise InputError(
            "The slide's outline does not fit the scan's. Check that they show the same specimen, "
            "once, that the annotation covers all of its tissue, and any orientation that you "
            "chose. If they are right, give at least three landmarks."
        )
    notes = []
    if fit.best.strain > _HIGH_STRAIN:
        notes.append("The outlines differ more than is usual. Check the overlay, or add landmarks.")
    if slide.torn:
        notes.append("The slide has a tear that the scan lacks. It was closed before the fit.")
    if scan.cut.any():
        notes.append(f"The scan's frame cuts off {scan.cut.mean():.0%} of the specimen's outline.")
    misses = abs(fit(scan.from_pixels(marks[:, 2:])) - slide.from_pixels(marks[:, :2]))
    if stray := np.flatnonzero(misses > _STRAY_LANDMARK).tolist():
        listed = ", ".join(str(n + 1) for n in stray)
        notes.append(f"Landmarks that disagree with the outlines or with the others: {listed}.")
    return notes


def _checked_labels(labels: ArrayLike) -> IntArray:
    values = np.asarray(labels)
    if values.dtype.kind == "f" and np.isfinite(values).all() and not (values % 1).any():
        values = values.astype(int)
    if values.ndim != 2 or values.dtype.kind not in "biu" or not values.size:
        raise InputError(
            f"The slide's labels are {values.dtype} of shape {values.shape}. "
            "Give an image of whole numbers, with 0 outside the tissue."
        )
    return values


def _checked_outline(outline: ArrayLike) -> BoolArray:
    mask = np.asarray(outline) != 0
    if mask.ndim != 2 or mask.sum() < _LEAST_PIXELS:
        raise InputError(
            f"The scan's outline has shape {mask.shape} and {mask.sum()} pixels of specimen. "
            f"Morphing needs an image with at least {_LEAST_PIXELS}, and empty window around them."
        )
    return np.asarray(mask)


def _checked_landmarks(landmarks: ArrayLike | None, shape: tuple[int, ...]) -> FloatArray:
    marks = np.array([] if landmarks is None else landmarks, float)
    if not marks.size:
        return np.empty((0, 4))
    if marks.shape[1:] != (4,) or len(marks) > _MOST_LANDMARKS or not np.isfinite(marks).all():
        raise InputError(
            f"The landmarks have shape {marks.shape}. Give up to {_MOST_LANDMARKS} rows of four "
            "numbers: slide x, slide y, scan x, scan y."
        )
    if (outside := ((marks[:, 2:] < 0) | (marks[:, 2:] > shape[::-1])).any(axis=1)).any():
        raise InputError(
            f"Landmark {outside.argmax() + 1} lies outside the scan, which is {shape[1]} pixels "
            f"wide and {shape[0]} high. Give scan x and y in the scan's pixels."
        )
    return marks
