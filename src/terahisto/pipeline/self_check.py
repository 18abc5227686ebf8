"""Made-up inputs whose outputs a model must reproduce when it is loaded."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core import Measurement
from ..core.arrays import FloatArray
from ..core.measurement import MIN_SAMPLES
from ..models import Samples
from ..preprocess import Cohort, survey
from .decision import Decision
from .scorer import Scorer

_WIDTH_PS = 0.25
# Wide enough for int8 networks, whose rounding differs between processors.
_ROW_TOLERANCE = 0.1
_PROBABILITY_TOLERANCE = 0.02


def make_self_check(
    scorer: Scorer, decision: Decision, samples: Samples, cohort: Cohort
) -> dict[str, Any]:
    """An invented pulse for the featurizer, and mixtures of the class means for the classifier."""
    model = cohort.profiles[0]
    time_ps = model.example.time_ps
    phase = (time_ps - model.arrival_ps) / _WIDTH_PS
    noise = np.random.default_rng(0).normal(0, 0.01, len(time_ps))
    pulse = model.peaks[-1] * ((1 - 2 * phase**2) * np.exp(-(phase**2)) + noise)
    means = np.array([samples.rows[samples.codes == c].mean(0) for c in np.unique(samples.codes)])
    rows = (0.8 * means + 0.2 * np.roll(means, 1, axis=0)).astype(samples.rows.dtype)
    return {
        "time_ps": time_ps,
        "pulse": pulse,
        "pulse_row": _row_of(scorer, pulse, time_ps),
        "rows": rows,
        "probabilities": _probabilities(scorer, decision, rows),
    }


def passes_self_check(scorer: Scorer, decision: Decision, check: dict[str, Any]) -> bool:
    row_error = np.linalg.norm(
        _row_of(scorer, check["pulse"], check["time_ps"]) - check["pulse_row"]
    )
    errors = np.abs(_probabilities(scorer, decision, check["rows"]) - check["probabilities"])
    return bool(
        row_error <= _ROW_TOLERANCE * np.linalg.norm(check["pulse_row"])
        and len(decision.classes) == errors.shape[1]
        and errors.max() <= _PROBABILITY_TOLERANCE
    )


def _probabilities(scorer: Scorer, decision: Decision, rows: FloatArray) -> FloatArray:
    points = Measurement(np.zeros((len(rows), MIN_SAMPLES)), np.arange(MIN_SAMPLES, dtype=float))
    plain = replace(decision, sensitivity=None)
    return plain.decide(points, np.ones(len(rows), bool), scorer.score([rows])).probabilities


def _row_of(scorer: Scorer, pulse: FloatArray, time_ps: FloatArray) -> FloatArray:
    probe = Measurement(pulse[None], time_ps, reference=pulse)
    return next(scorer.featurizer.batches(probe, survey(probe), np.ones(1, bool)))
