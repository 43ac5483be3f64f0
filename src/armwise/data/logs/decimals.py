"""Read numbers from text inside kernels. The text must end in a line feed, which stops every scan."""

import numpy as np

from armwise.compiled.arrays import Bytes
from armwise.compiled.kernel import inline, kernel

_DOT, _MINUS, _PLUS, _ZERO, _E = b".-+0e"
_TENS = 10.0 ** np.arange(309)


@inline
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@inline
def read_digits(data: Bytes, at: int) -> tuple[float, int]:
    """A run of digits, which may be empty, and where it ends."""
    number = 0.0
    while _is_digit(data[at]):
        number, at = 10.0 * number + (data[at] - _ZERO), at + 1
    return number, at


@kernel
def read_decimal(data: Bytes, at: int) -> tuple[float, int]:
    """A number, or NaN, and where it ends."""
    sign = -1.0 if data[at] == _MINUS else 1.0
    at += data[at] == _MINUS or data[at] == _PLUS
    whole, digits, power, past_point = 0, 0, 0, False
    while _is_digit(data[at]) or (data[at] == _DOT and not past_point):
        if data[at] == _DOT:
            past_point = True
        elif whole < 10**17:
            whole, digits, power = 10 * whole + (data[at] - _ZERO), digits + 1, power - past_point
        else:
            power += not past_point
        at += 1
    if digits and data[at] | 32 == _E:
        is_negative, exponent = data[at + 1] == _MINUS, 0
        at += 1 + (is_negative or data[at + 1] == _PLUS)
        digits = _is_digit(data[at])
        while _is_digit(data[at]):
            exponent, at = min(10 * exponent + (data[at] - _ZERO), 9999), at + 1
        power += -exponent if is_negative else exponent
    scale = _TENS[min(abs(power), len(_TENS) - 1)]
    return (sign * (whole / scale if power < 0 else whole * scale) if digits else np.nan), at
