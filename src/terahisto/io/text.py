"""Pulses in columns or rows of text, with or without a header."""

import csv
import re
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

from ..core import InputError
from ..core.arrays import FloatArray
from ..core.measurement import MIN_SAMPLES
from .axis import stated_unit
from .columns import column_traces, is_axis, is_index, names_time
from .numbers import Numbers, read_numbers
from .tables import HEADER_ROWS, Cells, decode, split_cells, to_number
from .traces import Layout, Trace
from .wide import wide_table

_UNIT_ALONE = re.compile(r"(?i)[(\[]?([fpn]?s|[gt]?hz|mm|[uμ]m)[)\]]?")
# "time in fs" or "Frequency [THz]" anywhere above the numbers, but no setting like "time (s): 2".
_AXIS_REMARK = re.compile(
    r"(?im)(\btime|\bdelay|^freq\w*)( axis| units?)?\s*(in |[(\[/:=_])\s*([fpn]?s|[gt]?hz)\b"
    r"(?![)\]]?[\s:=,;]*\d)"
)
_WIDE_MARK = re.compile(r"(?i)label|patient")


def as_utf8(data: bytes, path: Path) -> bytes:
    """A text file's bytes as UTF-8, with a newline at the end of each line."""
    if not data.isascii():
        data = decode(data, path).replace("−", "-").replace("\xa0", " ").encode()
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def read_text(data: bytes, path: Path, layout: Layout) -> list[Trace]:
    try:
        numbers = read_numbers(data, path)
    except InputError:
        # Rows that also hold text: a wide table, or a column of remarks.
        if not any(mark in data[:4096] for mark in (b",", b";", b"\t")):
            raise
        return cell_traces(split_cells(data.decode(), path), path, layout, plain=data)
    if _needs_cells(numbers):
        return cell_traces(split_cells(data.decode(), path), path, layout, plain=data)
    return _number_traces(numbers, path, layout)


def cell_traces(cells: Cells, path: Path, layout: Layout, plain: bytes = b"") -> list[Trace]:
    """The pulses in a grid of cells. `plain` is the text that they came from, if any."""
    if table := wide_table(cells, path):
        return table.traces
    bare = _without_remarks(cells)
    if bare != cells or not plain:
        plain = "".join("\t".join(" ".join(c.split()) for c in row) + "\n" for row in bare).encode()
    return _number_traces(read_numbers(plain, path), path, layout)


def _needs_cells(numbers: Numbers) -> bool:
    """Whether the lines above the numbers are part of the table, beyond naming its columns."""
    if not numbers.heading:
        return False
    if len(numbers.columns) > 2 and _WIDE_MARK.search("\n".join(numbers.heading[-HEADER_ROWS:])):
        return True
    columns = numbers.columns
    return len(columns) > MIN_SAMPLES and (not is_axis(columns[0]) or is_index(columns[0]))


def _without_remarks(cells: Cells) -> Cells:
    """The cells, without the text in columns that hold no numbers."""
    body = [row for row in cells if any(to_number(cell) is not None for cell in row[:2])]
    columns = zip_longest(*body, fillvalue="")
    remarks = {
        k
        for k, column in enumerate(columns)
        if any(column) and sum(to_number(cell) is not None for cell in column) < MIN_SAMPLES / 2
    }
    return [[cell for k, cell in enumerate(row) if k not in remarks] for row in cells]


def _number_traces(numbers: Numbers, path: Path, layout: Layout) -> list[Trace]:
    columns = numbers.columns
    titles = list(_titles(tuple(numbers.heading[-HEADER_ROWS:]), numbers.separator, len(columns)))
    if len(columns) >= MIN_SAMPLES and _runs_along_rows(columns, any(titles), path):
        columns, titles = columns.T, [""] * columns.shape[1]
    traces = column_traces(columns, titles, path, layout)
    if not numbers.heading:
        return traces
    header = "\n".join(numbers.heading[:HEADER_ROWS]).strip()[:2000]
    return [trace._replace(metadata={"header": header}) for trace in traces]


def _runs_along_rows(columns: FloatArray, titled: bool, path: Path) -> bool:
    """Whether time runs along the rows of a matrix of many columns."""
    if columns.shape[1] < MIN_SAMPLES:
        return True
    if titled or is_axis(columns[0]) or is_axis(columns[:, 0]):
        return not is_axis(columns[0]) and is_axis(columns[:, 0])
    raise InputError(
        f"{path} does not say whether its pulses are rows or columns. "
        "Put the times in the first row or the first column."
    )


@lru_cache(maxsize=64)
def _titles(heading: tuple[str, ...], separator: str, width: int) -> tuple[str, ...]:
    """A title for each column, from the last line above the numbers and its row of units."""
    lines = [line.lstrip("#% ").rstrip() for line in heading if re.search(r"\w", line)]
    titles = list(_split(lines[-1], separator, width)) if lines else [""] * width
    if len(lines) > 1 and any(_UNIT_ALONE.fullmatch(title) for title in titles):
        above = _split(lines[-2], separator, width)
        titles = [f"{name} ({unit})" for name, unit in zip(above, titles, strict=True)]
    if lines and not stated_unit(titles[0]) and not any(map(names_time, titles[1:])):
        remarks = (match[0] for match in _AXIS_REMARK.finditer("\n".join(lines)))
        fitting = (remark for remark in remarks if not names_time(titles[0]) or names_time(remark))
        titles[0] = next(fitting, titles[0])
    return tuple(titles)


@lru_cache(maxsize=64)
def _split(line: str, separator: str, width: int) -> tuple[str, ...]:
    """`width` titles; empty ones if the line is a remark or a setting instead."""
    splits = [
        next(csv.reader([line], delimiter=mark, skipinitialspace=True))
        for mark in (separator, *"\t;,")
        if mark != " " and mark in line
    ]
    splits += [re.split(r"\s{2,}", line), re.split(r"\s+(?![(\[/])", line)]
    for place, cells in enumerate(splits):
        own = place == 0 and separator != " " and separator in line
        setting = width == 2 and to_number(cells[-1]) is not None
        if not setting and (len(cells) == width or own):
            return tuple(cell.strip(' "') for cell in (cells + [""] * width)[:width])
    return ("",) * width
