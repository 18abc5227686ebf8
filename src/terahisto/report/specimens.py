"""One verdict for each specimen of a prediction run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from ..core import Prediction, class_colours
from ..core.wording import counted
from ..scoring import Verdict, pool
from .blocks import Block, Cell, Headline, Stat, Table
from .results import Result

if TYPE_CHECKING:
    from ..pathology import Margins

#: A table in the report shows this many rows at most. The CSV files hold all.
MOST_ROWS = 500


@dataclass(eq=False)
class Specimen:
    """The files that describe one piece of tissue."""

    name: str
    files: list[str] = field(default_factory=list)
    margins: list["Margins"] = field(default_factory=list)
    simulated: bool = False
    _predictions: list[Prediction] = field(default_factory=list)

    def add(self, result: Result) -> None:
        self.files.append(result.prediction.name)
        self.margins += [result.margins] if result.margins else []
        self.simulated |= result.prediction.simulated
        # A copy leaves behind the labels that the prediction has cached, which are large.
        self._predictions.append(replace(result.prediction, layers={}))

    @cached_property
    def verdict(self) -> Verdict:
        """Pools the predictions and lets go of them, so ask only after the last file."""
        predictions, self._predictions = self._predictions, []
        return pool(predictions)


def specimen_frame(specimens: Sequence[Specimen]) -> pd.DataFrame:
    """A row for each specimen. A scan's label is its main tissue, so its cancer is listed too."""
    return pd.DataFrame(map(_record, specimens))


def verdict_headline(specimens: Sequence[Specimen], cancer: Sequence[str]) -> Headline:
    verdicts = [specimen.verdict for specimen in specimens]
    if len(verdicts) == 1:
        return _lone_headline(specimens[0])
    sure = Counter(verdict.label for verdict in verdicts if verdict.status == "ok")
    doubts = Counter(verdict.status for verdict in verdicts if verdict.status != "ok")
    called = {" or ".join(cancer): sum(sure[name] for name in cancer)} if cancer else sure
    findings = [f"{count:,} {name}" for name, count in called.items()]
    text = f"Of {len(verdicts):,} specimens, the model calls {', '.join(findings) or 'none'}"
    text += f" and is not sure of {doubts.total():,}." if doubts else "."
    stats = [Stat(name, f"{sure[name]:,}") for name in verdicts[0].classes]
    stats += [Stat(status, f"{count:,}", "no sure verdict") for status, count in doubts.items()]
    return Headline(text, stats)


def verdict_table(specimens: Sequence[Specimen], classes: Sequence[str]) -> Block:
    colours = class_colours(classes)
    rows = []
    for specimen in specimens[:MOST_ROWS]:
        verdict = specimen.verdict
        agreement = f"{verdict.agreement:.0%}" if verdict.pulses > 1 else None
        cells = verdict_cells(verdict.label, verdict.status, list(verdict.probabilities), colours)
        rows.append([specimen.name, *cells, verdict.pulses, agreement])
    columns = ["Specimen", "Verdict", *specimens[0].verdict.classes, "Pulses", "Agreeing"]
    caption = "Each class's probability, averaged over the specimen's valid pulses."
    if len(specimens) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS}; specimens.csv has all."
    return Table(columns, rows, caption)


def verdict_cells(
    label: str, status: str, probabilities: Sequence[float], colours: dict[str, str]
) -> list[Cell]:
    """The label and the probabilities, except where the model has no grounds for them."""
    if status in ("invalid", "unknown"):
        reason = "no usable pulse" if status == "invalid" else "unlike the training data"
        return [Cell(status, reason), *(Cell(None) for _ in probabilities)]
    named = Cell(label, "" if status == "ok" else status, colours[label], strong=status == "ok")
    return [named, *(Cell(f"{probability:.2f}") for probability in probabilities)]


def _lone_headline(specimen: Specimen) -> Headline:
    verdict = specimen.verdict
    text = {
        "ok": f"The model calls {specimen.name} {verdict.label}.",
        "uncertain": f"The model is not sure of {specimen.name}: it leans to {verdict.label}.",
        "unknown": f"No verdict: {specimen.name} is unlike all of the model's training data.",
        "invalid": f"No verdict: {specimen.name} has no usable pulse of tissue.",
    }[verdict.status]
    if verdict.status in ("invalid", "unknown"):
        return Headline(text)
    shares = zip(verdict.classes, verdict.probabilities, strict=True)
    detail = f"from {counted(verdict.pulses, 'pulse')}"
    return Headline(text, [Stat(f"Probability of {n}", f"{p:.2f}", detail) for n, p in shares])


def _record(specimen: Specimen) -> dict[str, object]:
    verdict = specimen.verdict
    record: dict[str, object] = {
        "specimen": specimen.name,
        "files": "; ".join(specimen.files),
        "label": verdict.label,
        "status": verdict.status,
        "pulses": verdict.pulses,
        "agreement": round(verdict.agreement, 4),
    }
    for name, probability in zip(verdict.classes, verdict.probabilities, strict=True):
        record[f"p_{name}"] = round(probability, 4)
    record["simulated"] = specimen.simulated
    if specimen.margins and specimen.margins[0].cancer:
        record["cancer_foci"] = sum(len(margins.foci) for margins in specimen.margins)
        if all(margins.unit == "mm" for margins in specimen.margins):
            distances = [m.least_distance for m in specimen.margins if m.least_distance is not None]
            record["cancer_area_mm2"] = round(sum(m.area for m in specimen.margins), 4)
            record["least_distance_mm"] = round(min(distances), 4) if distances else None
    return record
