"""The classifier of reflection scans."""

from dataclasses import asdict, dataclass

import numpy as np

from ...core.arrays import ComplexArray, FloatArray, IntArray
from ...core.empty_window import delayed, match
from ...features.context import Context, ContextRows, to_complex, to_values
from ..base import Samples, State
from ..novelty import Novelty
from .borders import border_pixels
from .network import Network

_BORDER_PIXELS = (10_000, 30_000)
_NOVELTY_PIXELS = 8_000
_STEPS = (600, 1_200)
_ROWS_PER_STEP = 20
_FAINT_VARIANCE = 0.01  # of the mean; directions below it are not whitened in full
_HALF_TRUST = 2.5  # the strangeness of the surroundings at which the network is half believed
_LEAST_TRUST = 0.1
_CLEANINGS = 2
_ARTEFACT = 1.5  # times the median strangeness
_UNLEVELLED_SHARE = 0.2
_DELAY_PIXELS = 2000
# What is left of drift in gain (a share) and in delay (ps), with and without an empty window.
_LEVELLED_ERRORS = (0.005, 0.003)
_UNLEVELLED_ERRORS = (0.03, 0.02)


@dataclass(frozen=True)
class Mapper:
    """A network on the whitened spectra of a pixel and its neighbourhoods.

    Attributes
    ----------
    surroundings : how strange the widest neighbourhood is. It has almost no noise, and so shows
        the faint errors of a foreign set-up or of a bubble nearby, which mislead the network.
    """

    centre: FloatArray
    whitener: FloatArray
    network: Network
    surroundings: Novelty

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
        widest = np.r_[0, made_up.shape[1] + np.arange(-2 * source.bands.count, 0)]
        surroundings = Novelty.of(made_up, _groups(made_up, made_up_codes), widest)
        return cls(centre, whitener, network, surroundings)

    def predict_proba(self, rows: FloatArray) -> FloatArray:
        claimed = self.network.predict_proba((Context.inputs(rows) - self.centre) @ self.whitener)
        trust = 1 / (1 + (self.surroundings.strangeness(rows)[:, None] / _HALF_TRUST) ** 8)
        trust = trust.clip(_LEAST_TRUST)
        return np.asarray(trust * claimed + (1 - trust) / claimed.shape[1])

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> "Mapper":
        network, surroundings = Network(**state["network"]), Novelty(**state["surroundings"])
        return cls(state["centre"], state["whitener"], network, surroundings)


def map_novelty(samples: Samples, source: ContextRows) -> Novelty:
    """Fitted to made-up pixels alone, mixed from pixels that are cleared of artefacts first."""
    for _ in range(_CLEANINGS):
        strangeness = _novelty(samples, source).strangeness(samples.rows)
        limit = _ARTEFACT * np.median(strangeness)
        cleaned = samples.subset(strangeness <= max(limit, np.quantile(strangeness, 0.95)))
        samples = cleaned if cleaned.classes == samples.classes else samples
    return _novelty(samples, source)


def _novelty(samples: Samples, source: ContextRows) -> Novelty:
    inputs, codes = _made_up(samples, source, _NOVELTY_PIXELS, seed=0)
    own_and_nearest = inputs[:, : 1 + 4 * source.bands.count]
    return Novelty.of(own_and_nearest, _groups(inputs, codes))


def _groups(inputs: FloatArray, codes: IntArray) -> IntArray:
    """Each class has one Gaussian for levelled scans and one for others."""
    return np.asarray(2 * codes + inputs[:, 0].astype(int))


def _made_up(
    samples: Samples, source: ContextRows, count: int, seed: int
) -> tuple[FloatArray, IntArray]:
    """Inputs and classes of border pixels, with the errors that levelling leaves."""
    rng, frequency_thz = np.random.default_rng(seed), source.bands.centres_thz
    levelled = Context.of(samples.rows).levelled > 0
    donors = samples.subset(levelled) if levelled.any() else samples
    donors = donors if donors.classes == samples.classes else samples
    spectra, codes = border_pixels(donors, frequency_thz, count, rng)
    ratio = to_complex(spectra)
    flags = levelled.any() & (rng.random(count) > _UNLEVELLED_SHARE)
    errors = np.where(flags[:, None], _LEVELLED_ERRORS, _UNLEVELLED_ERRORS)
    gain_error, delay_ps = rng.normal(0, errors).T
    if levelled.any():
        delay_ps -= ~flags * rng.choice(_own_delays(ratio[:_DELAY_PIXELS], source), count)
    moved = delayed(ratio, frequency_thz, delay_ps[:, None]) * (1 + gain_error[:, None, None])
    # Those without empty window are divided by a reference, which is one noisy pulse.
    noise = to_complex(rng.permutation(spectra[:, 0] - spectra[:, 1]))
    moved *= 1 + ~flags[:, None, None] * noise[:, None]
    return np.column_stack([flags, to_values(moved).reshape(count, -1)]).astype(np.float32), codes


def _own_delays(ratio: ComplexArray, source: ContextRows) -> FloatArray:
    """The stronger tissues' delays, which go with the tilt if there is no empty window."""
    frequency_thz = source.bands.centres_thz
    pulse = np.abs(source.standard.spectrum) @ source.bands.weights
    pulse = pulse / pulse.max() * np.sqrt(np.gradient(frequency_thz))
    fit = match(ratio[:, 1] * pulse, pulse + 0j, frequency_thz, either_sign=True)
    strength = np.abs(fit.gain)
    return np.asarray(fit.delay_ps[strength >= 0.5 * np.quantile(strength, 0.9)])
