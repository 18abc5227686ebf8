"""The classifier of reflection scans."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.random import Generator

from ...core.arrays import FloatArray, IntArray
from ...core.empty_window import delayed, match
from ...features.context import Context, ContextRows
from ..base import Samples, State
from ..novelty import Gaussians, Novelty
from .borders import border_pixels
from .network import Network

_BORDER_PIXELS = (4_000, 30_000)
_STEPS = (400, 1_200)
_ROWS_PER_STEP = 20
_FAINT_VARIANCE = 0.01  # of the mean; directions below it are not whitened in full
_CLEANINGS = 2
_ARTEFACT = 1.5  # times the median strangeness
_WIDEST_WEIGHT = 0.5  # or a bubble would make its whole neighbourhood unknown
# What a scan without empty window may keep of tilt and drift.
_UNLEVELLED_SHARE = 0.2
_UNLEVELLED_DELAY_PS = 0.02
_UNLEVELLED_GAIN = 0.03


@dataclass(frozen=True)
class Mapper:
    """A network on the whitened spectra of a pixel and its neighbourhoods."""

    centre: FloatArray
    whitener: FloatArray
    network: Network

    @classmethod
    def of(cls, samples: Samples, source: ContextRows, seed: int) -> "Mapper":
        count = int(np.clip(len(samples.codes), *_BORDER_PIXELS))
        made_up, made_up_codes = _made_up(samples, source, count, seed)
        inputs = np.concatenate([Context.inputs(samples.rows), made_up])
        some = inputs[:: len(inputs) // 20_000 + 1]
        variances, axes = np.linalg.eigh(np.cov(some.T))
        whitener = axes / np.sqrt(variances.clip(0) + _FAINT_VARIANCE * variances.mean() + 1e-12)
        centre, whitener = some.mean(axis=0), whitener.astype(np.float32)
        inputs -= centre
        network = Network.of(
            inputs @ whitener,
            np.concatenate([samples.codes, made_up_codes]),
            steps=int(np.clip(len(samples.codes) / _ROWS_PER_STEP, *_STEPS)),
            seed=seed,
        )
        return cls(centre, whitener, network)

    def predict_proba(self, rows: FloatArray) -> FloatArray:
        return self.network.predict_proba((Context.inputs(rows) - self.centre) @ self.whitener)

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> "Mapper":
        return cls(**state | {"network": Network(**state["network"])})


def map_novelty(samples: Samples, source: ContextRows) -> Novelty:
    """Fitted to made-up pixels alone, mixed from pixels that are cleared of artefacts first."""
    for _ in range(_CLEANINGS):
        strangeness = _novelty(samples, source).strangeness(samples.rows)
        limit = _ARTEFACT * np.median(strangeness)
        cleaned = samples.subset(strangeness <= max(limit, np.quantile(strangeness, 0.95)))
        samples = cleaned if cleaned.classes == samples.classes else samples
    return _novelty(samples, source)


def _novelty(samples: Samples, source: ContextRows) -> Novelty:
    """The pixel and its nearest neighbours show artefacts.

    Its widest neighbourhood has almost no noise, and so shows the faint errors of a foreign set-up.
    """
    inputs, codes = _made_up(samples, source, 2 * _BORDER_PIXELS[0], seed=0)
    groups = 2 * codes + inputs[:, 0].astype(int)
    own, nearest, *_, widest = np.arange(1, inputs.shape[1]).reshape(-1, 2 * source.bands.count)
    views = (np.r_[0, own, nearest], np.r_[0, widest])
    looks = [Gaussians.of(inputs, groups, columns) for columns in views]
    return Novelty(looks, [1.0, _WIDEST_WEIGHT])


def _made_up(
    samples: Samples, source: ContextRows, count: int, seed: int
) -> tuple[FloatArray, IntArray]:
    """Inputs and classes of border pixels, some of them as a scan without empty window gives."""
    rng = np.random.default_rng(seed)
    levelled = Context.of(samples.rows).levelled > 0
    donors = samples.subset(levelled) if levelled.any() else samples
    donors = donors if donors.classes == samples.classes else samples
    spectra, codes = border_pixels(donors, source.bands.centres_thz, count, rng)
    flags = np.full(count, levelled.any(), np.float32)
    if levelled.any():
        some = slice(int(_UNLEVELLED_SHARE * count))
        spectra[some], flags[some] = _unlevelled(spectra[some], source, rng), 0
    return np.column_stack([flags, spectra.reshape(count, -1)]), codes


def _unlevelled(spectra: FloatArray, source: ContextRows, rng: Generator) -> FloatArray:
    """Such a scan's tilt is read off its stronger tissues, whose own delay goes with it."""
    frequency_thz = source.bands.centres_thz
    real, imaginary = np.split(spectra, 2, axis=-1)
    ratio = real + 1j * imaginary
    pulse = np.abs(source.standard.spectrum) @ source.bands.weights
    pulse = pulse / pulse.max() * np.sqrt(np.gradient(frequency_thz))
    fit = match(ratio[:, 1] * pulse, pulse + 0j, frequency_thz, either_sign=True)
    strong = np.abs(fit.gain) >= 0.5 * np.quantile(np.abs(fit.gain), 0.9)
    delay_ps = rng.normal(rng.choice(fit.delay_ps[strong], len(ratio)), _UNLEVELLED_DELAY_PS)
    moved = delayed(ratio, frequency_thz, -delay_ps[:, None])
    moved *= rng.normal(1, _UNLEVELLED_GAIN, (len(ratio), 1, 1))
    return np.concatenate([moved.real, moved.imag], axis=-1)
