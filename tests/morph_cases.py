"""Specimens whose slides are made by known warps, for the tests and the benchmark."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage


def waves(rng, length, count=48):
    """A random smooth function of complex points, of unit variance."""
    k = (rng.normal(size=count) + 1j * rng.normal(size=count)) / length
    phase = rng.uniform(0, 2 * np.pi, count)
    side = np.linspace(-2.5, 2.5, 101)
    grid = side + 1j * side[:, None]
    table = np.cos((grid[..., None] * k.conj()).real + phase).sum(-1) * np.sqrt(2 / count)
    return lambda z: ndimage.map_coordinates(
        table, [(z.imag + 2.5) * 20, (z.real + 2.5) * 20], order=1, mode="nearest"
    )


def lobed(rng):
    orders = np.arange(2, 7)
    sizes = rng.uniform(0.3, 1, 5) * 0.4 / orders
    phases = rng.uniform(0, 2 * np.pi, 5)
    return lambda z: abs(z) < 1 + np.cos(np.angle(z)[..., None] * orders + phases) @ sizes


def ragged(rng):
    coarse, fine = waves(rng, 0.6), waves(rng, 0.18)
    return lambda z: abs(z) + 0.2 * np.tanh(coarse(z)) + 0.05 * fine(z) < 1


def bent(rng):
    """Long and curved, thicker at one end: not star-shaped."""
    curve, taper, bumps = rng.uniform(0.3, 0.6), rng.uniform(0.15, 0.3), waves(rng, 0.3)

    def inside(z):
        across = (z.imag - curve * (z.real**2 - 0.7)) / (0.65 * (1 + taper * np.tanh(z.real)))
        return np.hypot(z.real / 1.4, across) + 0.07 * bumps(z) < 1

    return inside


def angular(rng):
    """Trimmed with a knife: straight sides."""
    sides = np.exp(1j * (np.arange(6) + rng.uniform(-0.35, 0.35, 6)) * np.pi / 3)
    reach = rng.uniform(0.7, 1.1, 6)
    return lambda z: ((z[..., None] * sides.conj()).real < reach).all(-1) & (abs(z) < 1.5)


def disc(rng):
    return lambda z: abs(z) < 1


def cubic(rng):
    terms = [(p, q) for p in range(4) for q in range(4) if 2 <= p + q <= 3]
    sizes = 0.035 * (rng.normal(size=7) + 1j * rng.normal(size=7))

    def warp(z):
        x, y = z.real.clip(-1.6, 1.6), z.imag.clip(-1.6, 1.6)
        return sum(s * x**p * y**q / (p + q - 1) for s, (p, q) in zip(sizes, terms, strict=True))

    return warp


def sines(rng):
    k, phase = rng.uniform(1.2, 2.4, 2), rng.uniform(0, 2 * np.pi, 2)
    return lambda z: (
        0.09 * (np.sin(k[0] * z.imag + phase[0]) + 1j * np.sin(k[1] * z.real + phase[1]))
    )


def random_field(rng):
    x, y = waves(rng, 0.9), waves(rng, 0.9)
    return lambda z: 0.08 * (x(z) + 1j * y(z))


def pushes(rng):
    """Three broad dents, as forceps leave."""
    places = np.exp(2j * np.pi * rng.random(3)) * rng.uniform(0.6, 1.2, 3)
    moves = 0.18 * np.exp(2j * np.pi * rng.random(3))
    return lambda z: np.exp(-(abs(z[..., None] - places) ** 2) / (2 * 0.7**2)) @ moves


def bend(rng):
    """The whole section curls, like a beam."""
    axis, curvature = np.exp(2j * np.pi * rng.random()), rng.uniform(0.15, 0.3)
    return lambda z: axis * (np.exp(1j * curvature * z / axis) - 1) / (1j * curvature) - z


def still(rng):
    return lambda z: 0 * z


@dataclass(frozen=True)
class Case:
    """`slide` flipped left to right if `mirrored`, then turned anticlockwise, gives `truth`."""

    slide: np.ndarray
    truth: np.ndarray
    angle_deg: float
    mirrored: bool
    to_scan: object  # slide (x, y) to scan (x, y)

    @property
    def outline(self):
        return self.truth > 0

    def mislabelled(self, labels):
        return float(np.mean((labels != self.truth)[self.outline]))


def make_case(seed, shape=lobed, warp=cubic, scan=(100, 100), slide=400, strength=1.0):
    """The scan's field is square, so a `scan` that is not has oblong pixels."""
    rng = np.random.default_rng(seed)
    inside, displaced = shape(rng), warp(rng)
    first, second = waves(rng, 0.5), waves(rng, 0.5)
    core = 0.3 * np.exp(2j * np.pi * rng.random())
    angle_deg, mirrored = rng.uniform(0, 360), bool(rng.integers(2))
    shear = 0.04 * (rng.normal() + 1j * rng.normal())

    def tissue(z):
        tumour = abs(z - core) + 0.15 * first(z) < 0.5
        return inside(z) * np.where(tumour, 1, np.where(second(z) > 0.2, 3, 2))

    def place(x, y):
        z = ((x + 1j * y) / slide - 0.5 - 0.5j) * 4
        z = (-z.conj() if mirrored else z) * np.exp(-1j * np.radians(angle_deg))
        return z + shear * z.conj() + strength * displaced(z)

    def to_scan(x, y):
        z = place(np.asarray(x, float), np.asarray(y, float)) / 3.4 + 0.5 + 0.5j
        return z.real * scan[1], z.imag * scan[0]

    y, x = np.indices((slide, slide)) + 0.5
    down, across = ((np.arange(side) + 0.5) / side - 0.5 for side in scan)
    truth = tissue(3.4 * (across + 1j * down[:, None]))
    return Case(tissue(place(x, y)), truth, angle_deg, mirrored, to_scan)


def _across(case, seed):
    """Each slide pixel's place along and across a line through the tissue's centre."""
    places = np.argwhere(case.slide) @ [1j, 1]
    y, x = np.indices(case.slide.shape)
    heading = np.exp(2j * np.pi * np.random.default_rng(seed).random())
    return (x + 1j * y - places.mean()) / heading / np.sqrt(len(places) / np.pi), heading


def torn(case, seed=0):
    """A wedge is missing, from the edge nearly to the centre."""
    z, _ = _across(case, seed)
    return replace(case, slide=np.where(abs(z.imag) < 0.15 * (z.real - 0.1), 0, case.slide))


def in_two(case, seed=0, gap=0.15):
    """Cut along a wavy line, with one piece moved off by a share of the slide's side."""
    z, heading = _across(case, seed)
    loose = z.real > 0.2 + 0.05 * np.sin(5 * z.imag)
    room = round(gap * len(case.slide)) + 1
    fixed, moved = (np.pad(case.slide * part, room) for part in (~loose, loose))
    step = heading * (room - 1)
    return replace(case, slide=fixed + np.roll(moved, (round(step.imag), round(step.real)), (0, 1)))


def frayed(outline, seed=0, smoothing=0.0, pixels=1.0):
    """`outline` with noise of this deviation on its edge, correlated over `smoothing` pixels."""
    noise = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=outline.shape), smoothing
    )
    inside, outside = (ndimage.distance_transform_edt(m) for m in (outline, ~outline))
    depth = ndimage.gaussian_filter(np.where(outline, inside - 0.5, 0.5 - outside), 0.7)
    return depth + pixels * noise / noise.std() > 0
