"""Regions and landmarks that were drawn in the viewer, found without a cell that names them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..core import InputError
from .row import Row

_COLUMNS = ("regions", "landmarks")
_UNSAFE = re.compile(r"[^\w.-]+")
_LONGEST_NAME = 60


def drawn_path(folder: Path, row: Row, column: str) -> Path:
    """Where a row's "regions" or "landmarks" are kept if the table in `folder` names no file.

    For `p07.thz` that is `regions/p07.thz.json`. A name that had to be changed or shortened
    ends in a digest, so that no two measurements share a file.
    """
    file = row.file.relative_to(folder) if row.file.is_relative_to(folder) else row.file
    key = unicodedata.normalize("NFC", ":".join(filter(None, (file.as_posix(), row.measurement))))
    name = _UNSAFE.sub("_", key)[-_LONGEST_NAME:].lstrip("._")
    if name != key:
        name += "-" + sha256(key.casefold().encode(errors="replace")).hexdigest()[:8]
    return folder / column / f"{name}.json"


def with_drawn(folder: Path, rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, with what is now drawn for them wherever their own cells name nothing else."""
    columns = [column for column in _COLUMNS if (folder / column).is_dir()]
    for row in rows:
        found: dict[str, Any] = {}
        for column in columns:
            path = drawn_path(folder, row, column)
            if getattr(row, column) in (None, path):
                found[column] = path if path.exists() and not _is_empty(path, column) else None
        yield replace(row, **found) if found else row


def _is_empty(path: Path, column: str) -> bool:
    """Whether all that was drawn has been erased, so that the row's other labels count again."""
    from ..io import read_landmarks, read_regions

    try:
        return not len(read_regions(path)[0] if column == "regions" else read_landmarks(path))
    except InputError:  # reported with its row when the labels are read
        return False
