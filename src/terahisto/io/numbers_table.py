"""Small tables of coordinates."""

from pathlib import Path

import numpy as np

from .. import io
from ..core import InputError
from ..core.arrays import FloatArray


def read_columns(
    path: Path, numbers: tuple[str, ...], texts: tuple[str, ...] = ()
) -> tuple[FloatArray, list[list[str]]]:
    """The `numbers` columns as one (rows, columns) array, and each of the `texts` as a list."""
    table = io.read_table(path).rename(columns=lambda name: "_".join(name.casefold().split()))
    if missing := [name for name in (*texts, *numbers) if name not in table.columns]:
        raise InputError(
            f"{path} has no column {', '.join(missing)}. "
            f"Give it the header {','.join((*texts, *numbers))}."
        )
    cells = table[list(numbers)].to_numpy(str)
    values = np.array([[_number(path, cell) for cell in row] for row in cells])
    return values.reshape(-1, len(numbers)), [table[name].str.strip().tolist() for name in texts]


def _number(path: Path, cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise InputError(f"{path} holds '{cell}' as a coordinate. Give pixels.") from None
