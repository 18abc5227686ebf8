"""Pulses in the sheets of an Excel workbook."""

from pathlib import Path

from ..core import InputError
from ..core.measurement import MIN_SAMPLES
from .columns import with_references
from .tables import read_workbook, to_number
from .text import cell_traces
from .traces import Layout, Trace


def read_excel(path: Path, layout: Layout) -> list[Trace]:
    """The pulses of every sheet with numbers. A sheet called a reference serves the others."""
    sheets = {
        name: cell_traces(cells, path, layout)
        for name, cells in read_workbook(path).items()
        if sum(to_number(cell) is not None for row in cells[:200] for cell in row)
        >= 2 * MIN_SAMPLES
    }
    if not sheets:
        raise InputError(f"{path} has no sheet of numbers. Give times and fields in columns.")
    if len(sheets) == 1:
        return next(iter(sheets.values()))
    traces = [
        trace._replace(name=sheet if len(found) == 1 else f"{sheet}/{trace.name}")
        for sheet, found in sheets.items()
        for trace in found
    ]
    return with_references(traces)
