"""Sizes past which a file is refused before anything is allocated. All are far above real use."""

from collections.abc import Sequence
from math import prod

from .errors import InputError

MAX_SAMPLES = 2**22
MAX_PULSES = 25_000_000
#: What one file may take in memory. A scan that stays in its file may be larger.
MAX_MEMORY_BYTES = 2**31
MAX_TEXT_BYTES = 2**29
MAX_TABLE_ROWS = 2**20
MAX_TABLE_CELLS = 20_000_000
#: Groups and datasets in an HDF5 file, members of a zip, files in a folder.
MAX_ENTRIES = 1_000_000
#: Unpacked size over size on disk. Measured pulses, being noisy, pack by less than 10.
MAX_PACKING = 200
_SMALL_BYTES = 2**28  # below this, any packing is harmless


def check_limit(
    name: object, what: str, amount: int, limit: int, fix: str = "Split it into smaller files."
) -> None:
    """Refuse `name` if it holds more than `limit` of `what`."""
    if amount > limit:
        raise InputError(f"{name} has {amount:,} {what}; the limit is {limit:,}. {fix}")


def check_memory(name: object, shape: Sequence[int], itemsize: int = 8) -> None:
    """Refuse an array that is too large to load."""
    check_limit(name, "bytes to load at once", prod(shape) * itemsize, MAX_MEMORY_BYTES)


def check_pulses(name: object, shape: Sequence[int]) -> None:
    """Refuse too many pulses, or too long ones. Time is the last axis of `shape`."""
    check_limit(name, "samples in a pulse", shape[-1], MAX_SAMPLES, "Export a shorter window.")
    check_limit(name, "pulses", prod(shape[:-1]), MAX_PULSES)


def check_packing(name: object, unpacked_bytes: int, stored_bytes: int) -> None:
    """Refuse a small file that declares huge contents."""
    limit = max(_SMALL_BYTES, MAX_PACKING * stored_bytes)
    check_limit(name, "bytes when unpacked", unpacked_bytes, limit, "Save it without compression.")
