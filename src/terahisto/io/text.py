"""Pulses in columns of text, with or without a header."""

from pathlib import Path

from .columns import column_traces
from .numbers import Numbers, read_numbers
from .traces import Layout, Trace


def read_text(data: bytes, path: Path, layout: Layout) -> list[Trace]:
    numbers = read_numbers(data, path)
    return column_traces(numbers.columns, column_titles(numbers), path, layout)


def column_titles(numbers: Numbers) -> list[str]:
    return [""] * len(numbers.columns)
