"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core import InputError


def check_not_input(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the command's own inputs."""
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input of this command. Choose another output.")


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path of the same name, which replaces `path` if the block ends well."""
    target = Path(path)
    with atomic_folder(target.parent) as scratch:
        yield scratch / target.name


@contextmanager
def atomic_folder(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into `path` if the block ends well.

    Other files in `path` stay. Nothing moves if it would replace one of `inputs`.
    """
    target = Path(path).absolute()
    # The nearest folder that exists is on the same disk, so the moves are renames.
    home = next(folder for folder in (target, *target.parents) if folder.exists())
    scratch = None
    try:
        scratch = Path(tempfile.mkdtemp(prefix=".terahisto-", dir=home))
        yield scratch
        _move_files(scratch, target, list(inputs))
    except OSError as error:
        raise InputError(
            f"Could not write to {path}: {error.strerror or error}. "
            "Free some space or choose another output."
        ) from error
    finally:
        if scratch is not None:
            shutil.rmtree(scratch, ignore_errors=True)


def _move_files(scratch: Path, target: Path, inputs: list[Path]) -> None:
    moves = {
        file: target / file.relative_to(scratch) for file in scratch.rglob("*") if file.is_file()
    }
    for file, destination in moves.items():
        check_not_input(destination, inputs)
        with file.open("r+b") as handle:
            os.fsync(handle.fileno())
    for file, destination in moves.items():
        destination.parent.mkdir(parents=True, exist_ok=True)
        file.replace(destination)
