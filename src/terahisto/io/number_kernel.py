"""The compiled parser of rows of numbers."""

from fractions import Fraction

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..core.kernels import kernel

_REACH = 280  # powers of ten beyond this are no measurement
_DIGITS = 19  # that fit in 64 bits
_TAB, _NEWLINE, _RETURN, _SPACE, _QUOTE, _HASH, _PERCENT = b'\t\n\r "#%'
_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _E = b"+,-.09e"


def _powers_of_ten() -> NDArray[np.float64]:
    """Each power as the sum of two doubles, so that products round correctly."""
    exact = [Fraction(10) ** power for power in range(-_REACH, _REACH + 1)]
    return np.array([(float(each), float(each - Fraction(float(each)))) for each in exact])


_POWERS = _powers_of_ten()


@njit(inline="always")
def _halves(value: float) -> tuple[float, float]:
    spread = value * 134217729.0
    high = spread - (spread - value)
    return high, value - high


@njit(inline="always")
def _scaled(digits: np.uint64, power: int) -> float:
    """digits × 10**power, by Dekker's exact product."""
    if power < -_REACH:
        return 0.0
    if power > _REACH:
        return np.inf
    high = float(digits)
    if digits < np.uint64(2**53) and -22 <= power <= 0:
        return float(high / _POWERS[_REACH - power, 0])
    low = float(np.int64(digits - np.uint64(high)))
    ten, ten_low = _POWERS[_REACH + power, 0], _POWERS[_REACH + power, 1]
    product = high * ten
    a, b = _halves(high)
    c, d = _halves(ten)
    error = ((a * c - product) + a * d + b * c) + b * d
    return float(product + (error + (high * ten_low + low * ten)))


@njit(inline="always")
def _byte(data: NDArray[np.uint8], at: int) -> int:
    return int(data[np.uint64(at)])  # unsigned, so that no check for negative indices is made


@njit(inline="always")
def _number(data: NDArray[np.uint8], at: int, point: int) -> tuple[float, int]:
    """The number at `at` and where it ends, which is `at` if there is none."""
    start, negative = at, _byte(data, at) == _MINUS
    at += int(negative) | int(_byte(data, at) == _PLUS)
    digits, power, first = np.uint64(0), 0, at
    full = np.uint64(10 ** (_DIGITS - 1))
    while _ZERO <= _byte(data, at) <= _NINE:
        if digits < full:
            digits = digits * np.uint64(10) + np.uint64(_byte(data, at) - _ZERO)
        else:
            power += 1
        at += 1
    if _byte(data, at) == point:
        at, first = at + 1, first + 1
        while _ZERO <= _byte(data, at) <= _NINE:
            if digits < full:
                digits = digits * np.uint64(10) + np.uint64(_byte(data, at) - _ZERO)
                power -= 1
            at += 1
    if at == first:
        return np.nan, start
    if _byte(data, at) | 32 == _E:
        sign = -1 if _byte(data, at + 1) == _MINUS else 1
        at += 2 if sign < 0 or _byte(data, at + 1) == _PLUS else 1
        exponent, first = 0, at
        while _ZERO <= _byte(data, at) <= _NINE:
            exponent = min(exponent * 10 + _byte(data, at) - _ZERO, 10**6)
            at += 1
        if at == first:
            return np.nan, start
        power += sign * exponent
    value = _scaled(digits, power) if digits else 0.0
    return -value if negative else value, at


@kernel()
def parse_rows(
    data: NDArray[np.uint8], at: int, separator: int, point: int, table: NDArray[np.float64]
) -> tuple[int, int]:
    """Fill `table`, (columns, rows), from `data`, which must end with a newline.

    Empty cells become NaN. Blank rows and comments are skipped. Returns the number of rows and
    where it stopped: at the end, or at a cell that is no number or has no column.
    """
    width, row, column, pending = table.shape[0], 0, 0, False
    filled = False
    while at < len(data):
        byte = _byte(data, at)
        if byte == _NEWLINE:
            if filled:
                for rest in range(column + pending, width):
                    table[rest, row] = np.nan
                row += 1
            column, pending, filled = 0, False, False
            at += 1
        elif byte == separator or (separator == _SPACE and byte == _TAB):
            if not pending and separator != _SPACE and column < width and row < table.shape[1]:
                table[column, row] = np.nan
            column += pending or separator != _SPACE
            pending = False
            at += 1
        elif byte in (_SPACE, _RETURN, _TAB, _QUOTE):
            at += 1
        elif byte in (_HASH, _PERCENT) and column == 0 and not pending:
            while _byte(data, at) != _NEWLINE:
                at += 1
        else:
            value, end = _number(data, at, point)
            if end == at and byte == ord("?"):
                end += 1
            if end == at or pending or column >= width or row >= table.shape[1]:
                break
            table[column, row] = value
            at, pending, filled = end, True, True
    return row, at
