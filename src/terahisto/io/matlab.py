"""MATLAB files up to version 7. Version 7.3 is HDF5."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from ..core import limits
from .damage import reading
from .traces import Layout, Trace
from .variables import variable_traces

_HEADER_BYTES = 128
_COMPRESSED = 15


def read_matlab(path: Path, layout: Layout) -> list[Trace]:
    with reading(path, "MATLAB file"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("error")  # SciPy only warns of a variable that it cannot read
        _check_unpacked_size(path)
        for _, shape, _ in whosmat(file):
            limits.check_memory(path, shape, 4)
        variables = loadmat(file, simplify_cells=True)
        return variable_traces(dict(_arrays("", variables)), path, layout)


def _check_unpacked_size(path: Path) -> None:
    stored = path.stat().st_size
    limits.check_memory(path, [stored], 1)
    with path.open("rb") as file:
        order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
        unpacked = 0
        while tag := file.read(8):
            kind, size = struct.unpack(f"{order}II", tag)
            end = file.tell() + size
            if end > stored:
                raise EOFError("a variable runs past the end of the file")
            if kind == _COMPRESSED:
                inner = zlib.decompressobj().decompress(file.read(min(size, 2**12)), 8)
                size = struct.unpack(f"{order}II", inner)[1]
            unpacked += size
            file.seek(end)
    limits.check_packing(path, unpacked, stored)
    limits.check_memory(path, [unpacked], 1)


def _arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Every array, with the fields of structs and the items of cells named `outer/inner`."""
    if isinstance(value, dict):
        inner = [(key, item) for key, item in value.items() if not key.startswith("__")]
    elif isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        inner = [(str(number), item) for number, item in enumerate(value, 1)]
    else:
        yield name, np.asarray(value)
        return
    for key, item in inner:
        yield from _arrays(f"{name}/{key}" if name else key, item)
