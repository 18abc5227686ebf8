"""The model file."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..core import InputError
from ..io.archive import read_archive, write_archive
from ..models import family
from ..models.novelty import Novelty
from .calibration import Calibration
from .decision import Decision
from .domain import Domain
from .model import Model
from .operating_point import SensitivityCurve
from .scorer import Scorer
from .self_check import passes_self_check

FORMAT = 1
_PLAIN_FIELDS = ("description", "simulated", "training", "explanation", "self_check")


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    scorer = model.scorer
    contents = {
        "format": FORMAT,
        "model": model.name,
        **{name: getattr(model, name) for name in _PLAIN_FIELDS},
        "domain": asdict(model.domain),
        "decision": asdict(model.decision),
        "novelty": asdict(scorer.novelty),
        "state": scorer.family.to_state(scorer.featurizer, scorer.classifier),
    }
    write_archive(Path(path), contents)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model file, and check that it still predicts as it did when it was saved."""
    file = Path(path)
    if not file.is_file():
        raise InputError(f"The model file {file} does not exist. Check the path.")
    try:
        model = _model_from(read_archive(file), file)
        sound = passes_self_check(model.scorer, model.decision, model.self_check)
    except InputError as error:
        if str(file) in str(error):
            raise
        raise InputError(f"{file}: {error}") from error
    except Exception as error:  # damage shows in any of the libraries that the contents reach
        raise InputError(
            f"{file} is not a terahisto model, or is damaged ({error}). "
            "Name a file that `terahisto train` wrote, or train it again."
        ) from error
    if not sound:
        raise InputError(
            f"{file} fails its self-check: it no longer predicts as it did when it was saved. "
            "Train it again, or install the library versions that it was made with: "
            f"{model.training['versions']}."
        )
    return model


def _model_from(contents: dict[str, Any], file: Path) -> Model:
    if contents["format"] > FORMAT:
        raise InputError(
            f"{file} has format {contents['format']}, from a newer terahisto; this one reads up to "
            f"format {FORMAT}. Upgrade terahisto."
        )
    chosen = family(contents["model"])
    decision = contents["decision"]
    parts = {
        "classes": tuple(decision["classes"]),
        "calibration": decision["calibration"] and Calibration(**decision["calibration"]),
        "curve": decision["curve"] and SensitivityCurve(**decision["curve"]),
    }
    return Model(
        Scorer(chosen, *chosen.from_state(contents["state"]), Novelty(**contents["novelty"])),
        Decision(**decision | parts),
        Domain(**contents["domain"]),
        **{name: contents[name] for name in _PLAIN_FIELDS},
    )
