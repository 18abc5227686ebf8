"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core import InputError

_SCRATCH = ".terahisto-"


def is_input(output: Path, inputs: Iterable[Path]) -> bool:
    return output.exists() and any(path.exists() and output.samefile(path) for path in inputs)


def check_not_input(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the command's own inputs."""
    if is_input(output, inputs):
        raise InputError(f"{output} is an input of this command. Choose another output.")


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path of the same name, which replaces `path` if the block ends well."""
    target = Path(path).absolute()
    with _named_on_failure(path), _staged(target.parent, []) as scratch:
        yield scratch / target.name


@contextmanager
def atomic_folder(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into `path` if the block ends well.

    Other files in `path` stay. Nothing moves if it would replace one of `inputs`.
    """
    with _named_on_failure(path), _staged(Path(path).absolute(), list(inputs)) as scratch:
        yield scratch


@contextmanager
def _named_on_failure(output: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if _is_scratch(Path(output)):  # the enclosing output has the name that the user knows
            raise
        raise InputError(
            f"Could not write to {output}: {error.strerror or error}. "
            "Free some space, close programs that have it open, or choose another output."
        ) from error


@contextmanager
def _staged(target: Path, inputs: list[Path]) -> Iterator[Path]:
    # The nearest folder that exists is on the same disk, so the moves are renames.
    home = next((folder for folder in (target, *target.parents) if folder.exists()), target)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=home))
    try:
        yield scratch
        _move_files(scratch, target, inputs)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _move_files(scratch: Path, target: Path, inputs: list[Path]) -> None:
    """Every file is checked before the first one moves, so that old and new are not mixed."""
    moves = {
        file: target / file.relative_to(scratch) for file in scratch.rglob("*") if file.is_file()
    }
    for file, destination in moves.items():
        check_not_input(destination, inputs)
        _check_replaceable(destination)
        if not _is_scratch(target):
            with file.open("r+b") as handle:
                os.fsync(handle.fileno())
    for folder in {destination.parent for destination in moves.values()}:
        folder.mkdir(parents=True, exist_ok=True)
    for file, destination in moves.items():
        file.replace(destination)


def _check_replaceable(destination: Path) -> None:
    """Opening fails on a folder, a write-protected file, and one that Excel holds on Windows."""
    with suppress(FileNotFoundError):
        destination.open("r+b").close()


def _is_scratch(path: Path) -> bool:
    return any(part.startswith(_SCRATCH) for part in path.parts)
