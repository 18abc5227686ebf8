"""The project's own small JSON files, each of which names its kind and format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core import InputError
from .atomic import atomic_file

FORMAT = 1
MOST_BYTES = 256 * 2**20


@contextmanager
def parsing(path: Path, what: str) -> Iterator[None]:
    """Turn whatever goes wrong while the block takes `path` apart into one message."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(
                f"{path} is past the limit of {MOST_BYTES >> 20} MB for {what}. "
                "Export the annotations alone, without cells or detections."
            )
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path.") from error
    except Exception as error:  # a damaged file can hold any structure
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} cannot be read as {what}: {cause}. Save it again.") from error


def write_document(path: Path, kind: str, content: dict[str, Any]) -> None:
    """Write `content` whole or not at all."""
    text = json.dumps({"terahisto": kind, "format": FORMAT, **content}, allow_nan=False)
    with atomic_file(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def check_document(path: Path, document: Any, kind: str) -> None:
    """Refuse a file of another kind, or of a newer format."""
    if not isinstance(document, dict) or document.get("terahisto") != kind:
        raise InputError(f"{path} is not a terahisto {kind} file. Name the one that was saved.")
    if document["format"] > FORMAT:
        raise InputError(
            f"{path} is of format {document['format']}, and this terahisto reads up to format "
            f"{FORMAT}. Upgrade terahisto."
        )


@contextmanager
def reading_document(path: Path, kind: str) -> Iterator[dict[str, Any]]:
    """The content of a file of this kind, for the block to take apart."""
    with parsing(path, f"a {kind} file"):
        document = json.loads(path.read_bytes())
        check_document(path, document, kind)
        yield document
