"""What a file's name tells: where on the stage, when, and which reference goes with it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from math import inf
from pathlib import Path

from .traces import MM_PER_UNIT, words

TIMESTAMP = re.compile(
    r"(20\d\d)[-/]?(\d\d)[-/]?(\d\d)[T_ -](\d\d)[-:_]?(\d\d)[-:_]?(\d\d)(?:\.\d+)?"
)
_COORDINATE = r"(?<![a-z]){}[ _=]?([-+]?\d+(?:[.,]\d+)?)[ _]?(mm|[uμ]m|cm)?"
_HEADER_BYTES = 512


def stage_position(path: Path) -> tuple[tuple[float, float], bool] | None:
    """(x, y) from a name like `X_1.5 mm-Y_2 mm`, and whether its unit is known."""
    stem = path.stem.casefold()
    x, y = (re.findall(_COORDINATE.format(axis), stem)[-1:] for axis in "xy")
    if not (x and y):
        return None
    unit = x[0][1] or y[0][1]
    across, down = (
        float(number.replace(",", ".")) * MM_PER_UNIT.get(own or unit, 1) for number, own in x + y
    )
    return (across, down), bool(unit)


class References:
    """Reference files, among which each sample finds its nearest."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._known = {path: (_measured_at(path), _name_parts(path)) for path in paths}

    def nearest(self, sample: Path) -> Path | None:
        """The reference closest by folder, then by time of measuring, then by name.

        None if there is none, or if nothing decides between two.
        """
        when, parts = _measured_at(sample), _name_parts(sample)

        def distance(path: Path) -> tuple[float, ...]:
            then, own = self._known[path]
            shared = sum(
                a == b for a, b in zip(path.parents[::-1], sample.parents[::-1], strict=False)
            )
            apart = abs((when - then).total_seconds()) if when and then else inf
            return path.parent != sample.parent, -shared, apart, -len(parts & own)

        ranked = sorted((distance(path), path) for path in self._known)
        tied = len(ranked) > 1 and ranked[0][0] == ranked[1][0] and ranked[0][0][2] == inf
        return ranked[0][1] if ranked and not tied else None


def _name_parts(path: Path) -> set[str]:
    return set(re.findall(r"[^\W_]+", words(path.stem)))


def _measured_at(path: Path) -> datetime | None:
    """The time in the name or else in the header. A file's own date changes when it is copied."""
    match = TIMESTAMP.search(path.name)
    if match is None and path.is_file():
        with path.open("rb") as file:
            match = TIMESTAMP.search(file.read(_HEADER_BYTES).decode("ascii", "replace"))
    with suppress(ValueError):
        return match and datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.groups()))
    return None
