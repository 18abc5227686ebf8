"""Points with stage positions, laid out as a scan."""

from dataclasses import replace

import numpy as np

from ..core import limits
from ..core.arrays import FloatArray, IntArray
from .traces import Trace

_OFF_GRID = 0.25  # of a pixel: how far a stage may stray
_LEAST_FILLED = 0.3
_SAME_PLACE_MM = 2e-3


def place_on_grid(points: Trace, positions_mm: FloatArray, name: str) -> Trace:
    """A scan with y down the rows and x along them, or `points` if they form no grid."""
    across, down = (_grid_line(positions_mm[:, axis]) for axis in (0, 1))
    if across is None or down is None or len(positions_mm) < 3:
        return _left_as_points(points)
    (column, dx), (row, dy) = across, down
    shape = (int(row.max()) + 1, int(column.max()) + 1)
    pixels = shape[0] * shape[1]
    one_each = points.reference is not None and len(points.reference.values.shape) > 1
    repeats = len(np.unique(row * shape[1] + column)) < len(row)
    if one_each or repeats or len(row) < _LEAST_FILLED * pixels:
        return _left_as_points(points)
    values = np.asarray(points.values)
    limits.check_memory(name, (pixels, values.shape[-1]), values.itemsize)
    cube = np.full((*shape, values.shape[-1]), np.nan, values.dtype)
    cube[row, column] = values
    thickness = points.thickness_mm
    if isinstance(thickness, np.ndarray):
        thickness = np.full(shape, np.median(thickness))
        thickness[row, column] = points.thickness_mm
    return replace(
        points, values=cube, pixel_mm=(dy or dx, dx or dy), thickness_mm=thickness, pulse_names=()
    )


def _left_as_points(points: Trace) -> Trace:
    note = "The positions do not form a grid with one reference, so the pulses are read as points."
    return replace(points, notes=(*points.notes, note))


def _grid_line(positions: FloatArray) -> tuple[IntArray, float] | None:
    """The index of each position along one axis, and the spacing (0 if they all coincide)."""
    ordered = np.sort(positions)
    gaps = np.diff(ordered)
    if ordered[-1] - ordered[0] < _SAME_PLACE_MM:
        return np.zeros(len(positions), int), 0.0
    # Gaps far below the widest ones are a stage's jitter, unless whole lines are missing.
    for jitter in (gaps.max() / 3, _SAME_PLACE_MM):
        lines = np.array([g.mean() for g in np.split(ordered, np.flatnonzero(gaps > jitter) + 1)])
        if len(lines) < 2:
            continue
        steps = np.diff(lines)
        spacing = (lines[-1] - lines[0]) / np.rint(steps / steps.min()).sum()
        place = (positions - lines[0]) / spacing
        if np.abs(place - np.rint(place)).max() <= _OFF_GRID:
            return np.rint(place).astype(int), float(f"{spacing:.9g}")
    return None
