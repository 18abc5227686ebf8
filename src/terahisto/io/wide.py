"""Wide tables: one pulse a row, under a header of times, beside columns such as its label."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ..core import InputError
from ..core.measurement import MIN_SAMPLES
from .columns import is_axis, is_index, names_time
from .tables import HEADER_ROWS, NOTHING, Cells, Sheet, column_key, fold, to_number
from .traces import Trace, distinct

_TIME_CELL = re.compile(r"(?i)(?:[a-z]+[ _=]?)??(-?[\d.,]+(?:e[-+]?\d+)?) ?[(\[]?([fpn]?s)?[)\]]?")
_NAME_COLUMNS = ("measurement", "name", "id", "sample")
_MARKS = {"label", "patient"}


@dataclass(frozen=True)
class WideTable:
    """The pulses, and the study records that point at them."""

    traces: list[Trace]
    sheet: Sheet


def wide_table(cells: Cells, path: Path) -> WideTable | None:
    """The table, if it is one. With `label` and `patient` as rows, it is taken on its side."""
    if {column_key(row[0]) for row in cells if row and row[0][:1].isalpha()} >= _MARKS:
        body = [row for row in cells if sum(map(bool, row)) > 1]
        cells = [list(column) for column in zip_longest(*body, fillvalue="")]
    top = next((k for k, row in enumerate(cells[:HEADER_ROWS]) if _times(row)), None)
    if top is None:
        return None
    header, times = cells[top], _times(cells[top])
    rows = {
        number: row + [""] * (len(header) - len(row))
        for number, row in enumerate(cells[top + 1 :], top + 2)
        if sum(map(bool, row)) > 1
    }
    others = {k: column_key(title) for k, title in enumerate(header) if k not in times}
    if not rows or (not _MARKS & set(others.values()) and _has_time_column(rows, [0, *others])):
        return None
    if len(cells[max(rows) - 1]) <= max(times) < len(cells[min(rows) - 1]):
        raise InputError(f"{path} is truncated: its last row is short. Copy or export it again.")
    records = {n: {key: row[k] for k, key in others.items() if key} for n, row in rows.items()}
    first = _TIME_CELL.fullmatch(header[min(times)])
    title = (first and first[2]) or next((header[k] for k in others if names_time(header[k])), "")
    time = np.array(list(times.values()))
    traces = [
        Trace(
            name,
            np.array([_number(row[k], path, number) for k in times]),
            time,
            f"({title})" if title else "",
            thickness_mm=to_number(records[number].get("thickness_mm", "")),
            metadata=records[number],
        )
        for name, (number, row) in zip(_names(records), rows.items(), strict=True)
    ]
    traces = _with_references(traces)
    study = [
        (number, record | {"file": path.name, "measurement": trace.name})
        for (number, record), trace in zip(records.items(), traces, strict=True)
        if trace.default
    ]
    return WideTable(traces, Sheet({key: header[k] for k, key in others.items() if key}, study))


def _times(row: list[str]) -> dict[int, float]:
    """The time in each cell of a header that lists times; nothing for another row."""
    matches = map(_TIME_CELL.fullmatch, row if len(row) >= MIN_SAMPLES else ())
    numbers = {k: to_number(match[1]) for k, match in enumerate(matches) if match}
    times = {k: number for k, number in numbers.items() if number is not None}
    return times if len(times) >= MIN_SAMPLES and is_axis(np.array([*times.values()])) else {}


def _has_time_column(rows: dict[int, list[str]], places: list[int]) -> bool:
    columns = (np.array([to_number(row[k]) for row in rows.values()], float) for k in places)
    return len(rows) >= MIN_SAMPLES and any(is_axis(c) and not is_index(c) for c in columns)


def _names(records: dict[int, dict[str, str]]) -> list[str]:
    keys = next(iter(records.values()))
    column = next((key for key in keys if key in _NAME_COLUMNS or names_time(key)), "")
    return distinct(record.get(column) or f"row {number}" for number, record in records.items())


def _number(cell: str, path: Path, row: int) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        number = to_number(cell)
        if number is not None or fold(cell) in NOTHING:
            return np.nan if number is None else number
        raise InputError(f"{path}, row {row}: {cell!r} is not a number. Correct it.") from None


def _with_references(traces: list[Trace]) -> list[Trace]:
    """A row labelled `reference` serves the rows below it; the first also those above."""
    marked = [
        any(fold(text) in ("ref", "reference") for text in (t.name, t.metadata.get("label", "")))
        for t in traces
    ]
    if all(marked) or not any(marked):
        return traces
    current, paired = traces[marked.index(True)], []
    for trace, is_reference in zip(traces, marked, strict=True):
        current = trace if is_reference else current
        paired.append(
            trace._replace(default=False) if is_reference else trace._replace(reference=current)
        )
    return paired
