"""The same pulse filed under two patients, which would carry a test pulse into training."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..core import Measurement
from ..core.arrays import BoolArray, IntArray
from ..study import Row

#: Groups of rows, by index, that hold one and the same pulse under more than one patient.
Copies = tuple[tuple[int, ...], ...]


def fingerprints(measurement: Measurement, wanted: BoolArray) -> IntArray:
    """A 64-bit hash of each pulse, in single precision so that a converted copy matches."""
    weights = np.random.default_rng(0).integers(2**64, size=len(measurement.time_ps), dtype="u8")
    hashes = [
        np.einsum("ij,j->i", np.ascontiguousarray(pulses, "f4").view("u4"), weights)
        for pulses in measurement.batches(wanted)
    ]
    return np.concatenate([np.empty(0, "u8"), *hashes])


def find_copies(rows: Sequence[Row], hashes: Sequence[IntArray]) -> Copies:
    """The copies among rows, given the `fingerprints` of each."""
    every = np.concatenate(hashes)
    owners = np.repeat(np.arange(len(rows)), [len(each) for each in hashes])
    _, which, counts = np.unique(every, return_inverse=True, return_counts=True)
    repeated = counts[which] > 1
    holders = defaultdict(set)
    for pulse, row in zip(which[repeated].tolist(), owners[repeated].tolist(), strict=True):
        holders[pulse].add(row)
    groups = {tuple(sorted(group)) for group in holders.values()}
    return tuple(sorted(g for g in groups if len({rows[index].patient for index in g}) > 1))


def later_copies(rows: Sequence[Row], copies: Copies) -> tuple[int, ...]:
    """The rows to leave out so that each pulse stays with the first patient that has it."""
    later = {i for group in copies for i in group if rows[i].patient != rows[group[0]].patient}
    return tuple(sorted(later))
