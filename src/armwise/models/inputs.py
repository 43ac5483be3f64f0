"""Raw features brought to about unit size, so that one step size suits them all."""

import math

import numpy as np

from armwise.compiled.arrays import Floats2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find
from armwise.features.keys import KIND_BITS, TAG

MAX_NUMBERS = 1_000_000  # further numeric features are treated like sparse weights
_CLIP = 5.0
_COUNT, _MEAN, _SCATTER, _SCALE = range(4)


class Inputs(State):
    """Numbers are standardised by their running mean and deviation. Sparse weights beyond ±1 are compressed."""

    numbers: Table
    moments: Floats2

    def __init__(self) -> None:
        super().__init__(numbers=Table(), moments=np.zeros((0, 4)))


@inline
def notice(inputs: Inputs, key: int, value: float) -> None:
    if key & KIND_BITS == TAG:
        return
    row = find(inputs.numbers, key)
    if row < 0:
        if inputs.numbers.rows >= MAX_NUMBERS:
            return
        row = add(inputs.numbers, key)
        reserve(inputs, "moments", row + 1)
    moments = inputs.moments[row]
    surprise = value - moments[_MEAN]
    moments[_COUNT] += 1.0
    moments[_MEAN] += surprise / moments[_COUNT]
    moments[_SCATTER] += surprise * (value - moments[_MEAN])
    moments[_SCALE] = math.sqrt(moments[_COUNT] / moments[_SCATTER]) if moments[_SCATTER] > 1e-280 else 0.0


@inline
def scaled(inputs: Inputs, key: int, value: float) -> float:
    if key & KIND_BITS != TAG:
        row = find(inputs.numbers, key)
        if row >= 0:
            return float(min(max((value - inputs.moments[row, _MEAN]) * inputs.moments[row, _SCALE], -_CLIP), _CLIP))
        if inputs.numbers.rows < MAX_NUMBERS:
            return 0.0
    return value if abs(value) <= 1.0 else math.copysign(1.0 + math.log(abs(value)), value)
