"""Which reader a file needs. Its first bytes decide, since labs reuse extensions."""

from pathlib import Path

import numpy as np

from .damage import reading
from .traces import Layout, Trace

_HDF5 = b"\x89HDF\r\n\x1a\n"
_HEAD_BYTES = 2**12


def read_traces(path: Path, layout: Layout) -> list[Trace]:
    """Everything in a file or folder that could be pulses."""
    with reading(path), np.errstate(all="ignore"):
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.startswith(_HDF5):
            from .dotthz import read_dotthz
            from .hdf5 import open_hdf5

            with open_hdf5(path) as h:
                return read_dotthz(h)
        if head.startswith(b"PK"):
            from .npz import read_npz

            return read_npz(path, layout)
        from .text import read_text

        return read_text(path.read_bytes(), path, layout)
