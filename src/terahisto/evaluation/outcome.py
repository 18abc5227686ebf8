"""One model's predictions on patients that it had not seen, and their scores."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import scoring
from ..core import BACKGROUND, Prediction
from ..core.arrays import BoolArray, FloatArray, IntArray, TextArray
from ..core.prediction import STATUSES
from ..scoring import Scores
from ..scoring.scores import NO_ANSWER
from ..study import Row
from .cases import Case

# Rows with different labels are never pooled: a patient gets a verdict for each of its tissues.
_POOLS: dict[str, Callable[[Row], Hashable]] = {
    "specimens": lambda row: (row.patient, row.specimen, row.label),
    "patients": lambda row: (row.patient, row.label),
}


@dataclass(frozen=True, eq=False)
class Truth:
    """The scored pulses of the tested cases, end to end.

    Attributes
    ----------
    labels : every class that is true or can be predicted
    fold : the number of the fold that tested each case
    """

    cases: tuple[Case, ...]
    fold: tuple[int, ...]
    labels: tuple[str, ...]
    seed: int

    @cached_property
    def codes(self) -> IntArray:
        """The true class of each pulse, as an index of `labels`."""
        code = {label: index for index, label in enumerate(self.labels)}
        return np.concatenate(
            [np.array([code.get(n, -1) for n in c.names])[c.codes[c.scored]] for c in self.cases]
        )

    @cached_property
    def spans(self) -> list[slice]:
        """Where each case's pulses lie."""
        ends = np.cumsum([0, *(len(case.peak) for case in self.cases)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def patients(self) -> TextArray:
        return np.unique([case.row.patient for case in self.cases if len(case.peak)])

    @cached_property
    def patient(self) -> IntArray:
        """The patient of each pulse, as an index of `patients`."""
        return self.each_pulse(np.searchsorted(self.patients, [c.row.patient for c in self.cases]))

    def each_pulse(self, of_cases: Sequence[int] | IntArray) -> IntArray:
        return np.repeat(of_cases, [len(case.peak) for case in self.cases])


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """What one model achieved.

    Attributes
    ----------
    predictions : one for each of the evaluation's cases
    fits : each fold's model in brief: name, description, calibrated, simulated and explanation
    shuffled : the accuracy that a leaky split, which ignores patients, would have claimed
    permuted : the permutation test's accuracy with the true labels, then with each permutation
    """

    name: str
    truth: Truth
    predictions: tuple[Prediction, ...]
    fits: tuple[Mapping[str, Any], ...]
    shuffled: float | None = None
    permuted: tuple[float, ...] = ()

    @cached_property
    def probabilities(self) -> FloatArray:
        """(scored pulses, labels). A class that a fold could not learn has probability zero."""
        truth = self.truth
        every = np.zeros((len(truth.codes), len(truth.labels)), np.float32)
        for case, found, span in zip(truth.cases, self.predictions, truth.spans, strict=True):
            classes, rows = found.classes, found.probabilities[case.scored]
            if refused(found):
                classes, rows = (NO_ANSWER,), np.ones(1)
            if span.stop > span.start:
                every[span, [truth.labels.index(name) for name in classes]] = rows
        return every

    @cached_property
    def correct(self) -> BoolArray:
        return np.asarray(self.probabilities.argmax(axis=1) == self.truth.codes)

    @cached_property
    def confidence(self) -> FloatArray:
        """The probability of the predicted class; zero where the model gave no answer."""
        answers = np.array(self.truth.labels) != NO_ANSWER
        return np.asarray(self.probabilities[:, answers].max(axis=1))

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """For "pulses", "specimens" and "patients"; with scans, also for their "interior"."""
        scores = {"pulses": self._score(slice(None))}
        if any(case.is_scan for case in self.truth.cases):
            inside = np.concatenate([case.interior[case.scored] for case in self.truth.cases])
            scores["interior"] = self._score(inside)
        return scores | {level: self._score_verdicts(key) for level, key in _POOLS.items()}

    @cached_property
    def scan_scores(self) -> dict[int, Scores]:
        """For each scan that has scored pixels, by its index among the cases."""
        return {
            index: self._score(self.truth.spans[index])
            for index, case in enumerate(self.truth.cases)
            if case.is_scan and len(case.peak)
        }

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def patient_accuracy(self) -> dict[str, float]:
        patient = self.truth.patient
        each = np.bincount(patient, self.correct) / np.bincount(patient)
        return dict(zip(self.truth.patients.tolist(), each.tolist(), strict=True))

    @property
    def tolerant_accuracy(self) -> float | None:
        """Forgiving a pixel whose predicted class lies within a slide's registration error."""
        truth = self.truth
        if not any(case.slide for case in truth.cases):
            return None
        accepted = self.correct.copy()
        for case, found, span in zip(truth.cases, self.predictions, truth.spans, strict=True):
            if case.slide and not refused(found):
                accepted[span] |= case.slide.accepts(found.labels)[case.scored]
        return float(accepted.mean())

    @cached_property
    def by_status(self) -> dict[str, tuple[int, float | None]]:
        """How many scored pulses have each status, and the accuracy on them."""
        pairs = list(zip(self.truth.cases, self.predictions, strict=True))
        found = {}
        for status in STATUSES[:-1]:
            has = np.concatenate([(p.status == status)[case.scored] for case, p in pairs])
            found[status] = (int(has.sum()), float(self.correct[has].mean()) if has.any() else None)
        return found

    @cached_property
    def reliability(self) -> scoring.Reliability:
        return scoring.reliability(self.confidence, self.correct)

    @property
    def permutation_p(self) -> float | None:
        """The chance of doing this well with labels that mean nothing."""
        if not self.permuted:
            return None
        return float(np.mean(np.array(self.permuted) >= self.permuted[0]))

    def against(self, other_correct: BoolArray) -> scoring.Difference:
        """Its gain in accuracy over something else that judged the same pulses."""
        truth = self.truth
        return scoring.paired_difference(self.correct, other_correct, truth.patient, truth.seed)

    def __repr__(self) -> str:
        return f"<Outcome {self.name}: accuracy {self.accuracy:.3f}>"

    def _score(self, which: slice | BoolArray) -> Scores:
        truth = self.truth
        codes, patient = truth.codes[which], truth.patient[which]
        return scoring.score(codes, self.probabilities[which], truth.labels, patient, truth.seed)

    def _score_verdicts(self, key: Callable[[Row], Hashable]) -> Scores:
        """Pool the scored pulses of each group, and compare with its most common true class."""
        truth = self.truth
        groups = defaultdict(list)
        for case, span in zip(truth.cases, truth.spans, strict=True):
            if span.stop > span.start:
                groups[key(case.row)].append(np.arange(span.start, span.stop))
        members = [np.concatenate(parts) for parts in groups.values()]
        return scoring.score(
            np.array([np.bincount(truth.codes[pulses]).argmax() for pulses in members]),
            np.array([_pooled(self.probabilities[pulses], truth.labels) for pulses in members]),
            truth.labels,
            truth.patient[[pulses[0] for pulses in members]],
            truth.seed,
        )


def refused(prediction: Prediction) -> bool:
    """Whether the model gave no answer, having found the whole measurement foreign."""
    undecided = bool(prediction.notes) and np.ptp(prediction.probabilities) == 0
    return bool(undecided and (prediction.status == "unknown").any())


def all_labels(cases: Sequence[Case], predictions: Sequence[Prediction]) -> tuple[str, ...]:
    """The tissues in sorted order, then what else was predicted."""
    names = {name for case in cases for name in case.tissues}
    names |= {name for prediction in predictions for name in prediction.classes}
    further = [BACKGROUND] * (BACKGROUND in names) + [NO_ANSWER] * any(map(refused, predictions))
    return (*sorted(names - {BACKGROUND}), *further)


def _pooled(probabilities: FloatArray, labels: tuple[str, ...]) -> FloatArray:
    """The probabilities of the verdict that `predict` would give."""
    answered = np.array(labels)[probabilities.argmax(axis=1)] != NO_ANSWER
    verdict = scoring.pool(Prediction(labels, probabilities, np.where(answered, "ok", "invalid")))
    if not verdict.label:
        return np.asarray(probabilities.mean(axis=0))
    pooled = np.zeros(len(labels))
    pooled[np.array(labels) != BACKGROUND] = verdict.probabilities
    return pooled
