"""The files of an evaluation."""

import json
import os
from pathlib import Path

from ..evaluation import Evaluation
from ..evaluation.export import prediction_tables
from ..io import write_table
from ..io.report_folder import report_folder
from .evaluation import EvaluationReport
from .figure_folder import FigureFolder


def write_evaluation(folder: str | os.PathLike[str], evaluation: Evaluation) -> Path:
    """Write all files or none, and return the path of report.html."""
    metrics = json.dumps(evaluation.to_dict(), indent=1, allow_nan=False)
    inputs = [*evaluation.study.input_files, *evaluation.model_files]
    with report_folder(folder, inputs, "figures") as scratch:
        report = EvaluationReport(evaluation, FigureFolder(scratch / "figures"))
        report.page.write(scratch / "report.html")
        write_table(scratch / "predictions.csv", prediction_tables(evaluation))
        (scratch / "metrics.json").write_text(metrics + "\n", encoding="utf-8")
        (scratch / "methods.txt").write_text(evaluation.methods + "\n", encoding="utf-8")
    return Path(folder) / "report.html"
