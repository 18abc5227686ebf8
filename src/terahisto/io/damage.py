"""One message for a file that is missing, unreadable or damaged."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core import InputError


@contextmanager
def reading(path: Path, kind: str = "file") -> Iterator[None]:
    """Turn whatever a parser raises on `path` into an InputError."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except (PermissionError, BlockingIOError, IsADirectoryError) as error:
        raise InputError(
            f"{path} cannot be opened: {error.strerror}. "
            "Name a file that you may read, and close it in other programs."
        ) from error
    except Exception as error:  # parsers raise errors of every type on damaged bytes
        raise InputError(
            f"{path} is not a whole {kind}; it may be truncated or damaged "
            f"({type(error).__name__}: {str(error)[:200]}). Copy or export it again."
        ) from error
