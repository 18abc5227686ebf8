"""Changes to a file of regions or landmarks, which can be undone and which merge when saved."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from filelock import FileLock

from ..core import InputError

T = TypeVar("T")

_PATIENCE_S = 5.0


class Edits(Generic[T]):
    """What one tab has added to a file's items and erased from them.

    Saving applies these changes to what the file holds then, under a lock, so it keeps what
    another tab or another viewer has saved.
    """

    def __init__(
        self,
        path: Path,
        read: Callable[[Path], Iterable[T]],
        write: Callable[[Path, list[T]], None],
    ) -> None:
        self.path, self._read, self._write = path, read, write
        self._saved: list[T] = []
        self._added: list[T] = []
        self._erased: list[T] = []
        self._history: list[tuple[list[T], list[T]]] = []
        self.reload()

    @property
    def items(self) -> list[T]:
        kept = [item for item in self._saved if item not in self._erased]
        return kept + [item for item in self._added if item not in kept]

    @property
    def unsaved(self) -> bool:
        return bool(self._added or self._erased)

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def reload(self) -> None:
        self._saved = list(self._read(self.path)) if self.path.exists() else []

    def change(self, add: Iterable[T] = (), erase: Iterable[T] = ()) -> None:
        """Make one step that `undo` takes back."""
        self._history.append(([item for item in add if item not in self.items], list(erase)))
        self._apply(*self._history[-1])

    def undo(self) -> None:
        if self._history:
            added, erased = self._history.pop()
            self._apply(erased, added)

    def save(self) -> None:
        with _locked(self.path):
            self.reload()
            self._write(self.path, self.items)
        self._saved, self._added, self._erased = self.items, [], []

    def _apply(self, add: list[T], erase: list[T]) -> None:
        for items, done, opposite in (
            (add, self._added, self._erased),
            (erase, self._erased, self._added),
        ):
            for item in items:
                if item in opposite:
                    opposite.remove(item)
                else:
                    done.append(item)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system holds the lock, and so frees it if a viewer is killed."""
    try:
        with FileLock(path.with_name(".terahisto.lock"), timeout=_PATIENCE_S):
            yield
    except TimeoutError as error:
        raise InputError(f"Another viewer is saving in {path.parent}. Save again.") from error
    except OSError as error:
        raise InputError(
            f"Could not write to {path}: {error.strerror or error}. "
            "Make its folder writable, and save again."
        ) from error
