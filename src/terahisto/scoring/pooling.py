"""One verdict for a specimen, from all of its pulses."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..core import BACKGROUND, InputError, Prediction
from ..core.arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a specimen is, taken as a whole. For a scan, that is its dominant tissue.

    Attributes
    ----------
    label : the most probable class; "" where no pulse could be used
    classes : names, in the order of `probabilities`; never `background`
    probabilities : the mean over the pulses used
    status : "ok" if most pulses are "ok" and agree with `label`, "unknown" if most are unknown,
        "invalid" if there are none, and otherwise "uncertain"
    pulses : how many were used, which leaves out invalid pulses and background
    agreement : the share of them that have `label`
    """

    label: str
    classes: tuple[str, ...]
    probabilities: FloatArray
    status: str
    pulses: int
    agreement: float


def pool(predictions: Prediction | Iterable[Prediction]) -> Verdict:
    """The verdict on the specimen that one prediction, or several of one model, describe."""
    parts = [predictions] if isinstance(predictions, Prediction) else list(predictions)
    if len({part.classes for part in parts}) != 1:
        raise InputError("Pooling needs one or more predictions, all with the same classes.")
    names = np.array(parts[0].classes)
    tissue = names != BACKGROUND
    classes = tuple(names[tissue].tolist())
    rows = np.concatenate([part.probabilities[part.valid] for part in parts])
    status = np.concatenate([part.status[part.valid] for part in parts])
    on_tissue = tissue[rows.argmax(axis=1)]
    rows, status = rows[on_tissue][:, tissue], status[on_tissue]
    if not len(rows):
        return Verdict("", classes, np.full(len(classes), 1 / len(classes)), "invalid", 0, 0.0)
    mean = rows.mean(axis=0, dtype=float)
    agrees = rows.argmax(axis=1) == mean.argmax()
    if np.mean(status == "unknown") > 0.5:
        verdict = "unknown"
    else:
        verdict = "ok" if np.mean(agrees & (status == "ok")) > 0.5 else "uncertain"
    return Verdict(
        classes[mean.argmax()], classes, mean / mean.sum(), verdict, len(rows), float(agrees.mean())
    )
