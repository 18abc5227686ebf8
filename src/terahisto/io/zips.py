"""Zip files whose declared sizes are checked before anything is unpacked."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

from ..core import limits
from .damage import reading


@contextmanager
def open_zip(path: Path, kind: str = "zip file") -> Iterator[ZipFile]:
    """The archive, for reading. Damage found inside the block raises InputError."""
    with reading(path, kind), ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_limit(path, "members", len(members), limits.MAX_ENTRIES)
        limits.check_packing(path, sum(each.file_size for each in members), path.stat().st_size)
        yield archive
