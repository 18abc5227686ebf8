"""Names that keep the files of one run apart, in tables and on disk."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_UNSAFE = re.compile(r"[^\w-]+")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{1,5}$")
_LONGEST_STEM = 60


class OutputNames:
    """Hands out each name once. Inputs of one name are told apart by their folders."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        namesakes = defaultdict(set)
        for path in inputs:
            namesakes[path.name].add(path.absolute())
        self._folders: dict[Path, str] = {}
        for paths in namesakes.values():
            shared = 0
            for names in zip(*(path.parent.parts for path in paths), strict=False):
                if len(set(names)) > 1:
                    break
                shared += 1
            for path in paths:
                self._folders[path] = "".join(f"{part}/" for part in path.parent.parts[shared:])
        self._names: set[str] = set()
        self._stems: set[str] = set()

    def name(self, name: str, path: Path | None) -> str:
        """Such as `scan.thz`, `day2/scan.thz` or `scan.thz (2)`."""
        folder = self._folders.get(path.absolute(), "") if path else ""
        return _unused(folder + name, "{} ({})", self._names)

    def stem(self, name: str) -> str:
        """The start of a file name that is legal and distinct on every system."""
        safe = _UNSAFE.sub("_", _EXTENSION.sub("", name)).strip("_-")
        return _unused(safe[-_LONGEST_STEM:] or "scan", "{}-{}", self._stems)


def _unused(wish: str, numbered: str, taken: set[str]) -> str:
    name, number = wish, 1
    while name.casefold() in taken:
        number += 1
        name = numbered.format(wish, number)
    taken.add(name.casefold())
    return name
