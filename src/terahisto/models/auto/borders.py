"""Made-up border pixels, mixed from the training patients' own pixels.

They teach what labels drawn well inside each tissue cannot: edges, junctions and small foci. The
one piece of physics is that reflected fields add, in proportion to the area of each material
under a beam that is wider at lower frequency.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import chndtr

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...features.context import SCALES_PX, Context
from ...features.spot import spot_sigma
from ..base import Samples

_SHAPES = 1000
_FOCUS_SHARE = 0.35
_FOCUS_RADIUS_PX = (1.8, 4.5)
_REGION_RADIUS_PX = (5.0, 50.0)
_REACH_PX = 3.0  # the mean distance of a made-up pixel from its border
_SPOT_ERROR = 0.15
_SHARPEST_PX = 0.2
_JUNCTION_SHARE = 0.5
_WIDE_SHARE = 0.08  # lie amid more of one tissue than any training specimen may have had
_EVEN_SHARE = 0.9  # the most uneven pixels of each tissue may be bubbles, and are not mixed
_NOISIER_SHARE = 0.3
_MOST_NOISE = 2.0  # times that of the training scans


def border_pixels(
    samples: Samples, frequency_thz: FloatArray, count: int, rng: Generator
) -> tuple[FloatArray, IntArray]:
    """Spectra as in `Context`, and the class at the centre of each made-up pixel.

    A disc of another tissue, or two, is laid near each pixel or over it.
    """
    context = Context.of(samples.rows)
    spectra, pools = context.spectra, _even_pixels(samples, context.spectra)
    coverage, covered = _discs(np.median(context.spot, axis=0), frequency_thz, rng)
    smooth = [1, *range(1, spectra.shape[1])]  # noise is left out here, and added once below
    first = rng.integers(len(pools), size=count)
    owner = _draw(pools, first, rng)
    mixed = spectra[owner][:, smooth]
    wide = rng.random(count) < _WIDE_SHARE
    mixed[wide] = mixed[wide, :1]
    for share in (_JUNCTION_SHARE, 1.0):
        other = _draw(pools, (first + rng.integers(1, len(pools), count)) % len(pools), rng)
        disc, laid = rng.integers(_SHAPES, size=count), (rng.random(count) < share) & ~wide
        mixed += coverage[disc] * laid[:, None, None] * (spectra[other][:, smooth] - mixed)
        owner = np.where(covered[disc] & laid, other, owner)
    codes = samples.codes[owner]
    mixed[:, 0] += spectra[owner, 0] - spectra[owner, 1]
    noisier = slice(int((1 - _NOISIER_SHARE) * count), None)
    mixed[noisier] += _more_noise(spectra, pools, codes[noisier], frequency_thz, rng)
    return mixed, codes


def _more_noise(
    spectra: FloatArray,
    pools: list[IntArray],
    codes: IntArray,
    frequency_thz: FloatArray,
    rng: Generator,
) -> FloatArray:
    """What a noisier instrument adds, most of all at high frequency."""
    donors = _draw(pools, np.repeat(codes, spectra.shape[1]), rng)
    noise = (spectra[donors, 0] - spectra[donors, 1]).reshape(len(codes), *spectra.shape[1:])
    after_averaging = np.array([1, *(0.5 / np.sqrt(np.pi) / np.array(SCALES_PX))])[:, None]
    height = np.tile(frequency_thz / frequency_thz[-1], 2)
    loudness = rng.uniform(0, _MOST_NOISE, (len(codes), 1, 1)) * (1 + 2 * height**4)
    return np.asarray(noise * after_averaging * loudness)


def _even_pixels(samples: Samples, spectra: FloatArray) -> list[IntArray]:
    """For each class, the pixels that are most like their surroundings."""
    unevenness = np.sum((spectra[:, 1] - spectra[:, -1]) ** 2, axis=1)
    members = [np.flatnonzero(samples.codes == code) for code in range(len(samples.classes))]
    return [own[unevenness[own] <= np.quantile(unevenness[own], _EVEN_SHARE)] for own in members]


def _draw(pools: list[IntArray], codes: IntArray, rng: Generator) -> IntArray:
    sizes = np.array([len(pool) for pool in pools])
    starts = np.cumsum(sizes) - sizes
    return np.asarray(np.concatenate(pools)[starts[codes] + rng.integers(sizes[codes])])


def _discs(
    spot: FloatArray, frequency_thz: FloatArray, rng: Generator
) -> tuple[FloatArray, BoolArray]:
    """The share of the beam on each random disc, by scale and band, and if it holds the pixel."""
    radius = np.where(
        rng.random(_SHAPES) < _FOCUS_SHARE,
        rng.uniform(*_FOCUS_RADIUS_PX, _SHAPES),
        np.exp(rng.uniform(*np.log(_REGION_RADIUS_PX), _SHAPES)),
    )
    distance = np.abs(radius + rng.laplace(0, np.minimum(_REACH_PX, 0.6 * radius)))
    beam = spot_sigma(spot, frequency_thz) * rng.uniform(
        1 - _SPOT_ERROR, 1 + _SPOT_ERROR, (_SHAPES, 1, 1)
    )
    variance = beam**2 + np.array([_SHARPEST_PX, *SCALES_PX])[:, None] ** 2
    radius_squared, distance_squared = (
        v[:, None, None] ** 2 / variance for v in (radius, distance)
    )
    share = chndtr(radius_squared, 2, distance_squared)
    return np.tile(share, 2).astype(np.float32), distance < radius
