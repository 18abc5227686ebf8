"""What was read from files lately, so that a file that many rows name is read once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from .stored import file_stamp
from .traces import Trace

Contents = dict[str, Trace]


class FileCache:
    """Holds up to `most_bytes` of points. A file that changes is read again; so is a scan."""

    def __init__(self, most_bytes: int = 2**28) -> None:
        self._most_bytes, self._held_bytes = most_bytes, 0
        self._entries: OrderedDict[Hashable, tuple[Contents, int]] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return FileCache, (self._most_bytes,)

    def get(self, path: Path, purpose: Hashable, read: Callable[[], Contents]) -> Contents:
        """What `read` gives, now or earlier for the same file and purpose."""
        try:
            key = (str(path), purpose, file_stamp(path))
        except OSError:  # for `read` to explain
            return read()
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        contents = read()
        # Several pulses may come from a folder, whose stamp says nothing of its files.
        is_folder = len(contents) > 1 and path.is_dir()
        if not is_folder and all(len(trace.values.shape) < 3 for trace in contents.values()):
            # Twice over, for the time axes.
            size = sum(2 * getattr(trace.values, "nbytes", 0) for trace in contents.values())
            self._keep(key, contents, size)
        return contents

    def _keep(self, key: Hashable, contents: Contents, size: int) -> None:
        with self._lock:
            self._held_bytes += 0 if key in self._entries else size
            self._entries[key] = contents, size
            while self._held_bytes > self._most_bytes and len(self._entries) > 1:
                self._held_bytes -= self._entries.popitem(last=False)[1][1]
