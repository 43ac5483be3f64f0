"""Products with AdaLinUCB's gate σ(aaᵀ), which is never formed, for several items at once.

For |t| ≤ 1 an odd polynomial gives σ(t) within 7e-8. It splits σ(aᵢaⱼ) into five products of a power of aᵢ
and a power of aⱼ, so no exponential is needed. Larger features take the exact σ.

Matrices are taken a band of rows at a time, which stays in the cache while all the items pass over it.
"""

import math

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, Lanes, larger, load, repeat, smaller, store, total
from armwise.compiled.state import State

_BAND = 32
_C1, _C3, _C5, _C7 = 0.249999419, -0.0208254095, 0.002053929, -0.0001694238
_OWN, _T1, _T3, _T5, _T7, _TERMS = range(6)


class Gate(State):
    """The items in hand."""

    sigmoid: bool  # without it the gate is 1
    items: Floats2  # zero-padded
    peaks: Floats  # by item: the size of its largest feature
    active: Floats  # by feature: 0 if no item has it
    count: int
    width: int
    band: Floats2
    places: Ints  # the rows of the band in which one item is not zero
    terms: Floats2  # for each of those: the item's _OWN value, and the polynomial's factors that belong to it

    def __init__(self, *, sigmoid: bool) -> None:
        super().__init__(sigmoid=sigmoid, places=np.zeros(_BAND), terms=np.zeros((_BAND, _TERMS)))

    def widen(self, side: int) -> None:
        self.items, self.active, self.band = np.zeros((0, side)), np.zeros(side), np.zeros((_BAND, side))


@inline
def gate_of(product: float, sigmoid: bool) -> float:
    return 1.0 / (1.0 + math.exp(-product)) if sigmoid else 1.0


@inline
def _gates_of(products: Lanes, sigmoid: bool) -> Lanes:
    """σ within 1e-13, from the series for a 64th of the exponent."""
    if not sigmoid:
        return repeat(1.0)
    y = smaller(larger(products, -40.0), 40.0) * (-1 / 64)
    power = 1 / 24 + y * (1 / 120 + y * (1 / 720 + y * (1 / 5_040 + y * (1 / 40_320))))
    power = 1.0 + y * (1.0 + y * (1 / 2 + y * (1 / 6 + y * power)))
    for _ in range(6):
        power *= power
    return 1.0 / (1.0 + power)


@inline
def _expand(a: Floats, scale: float, places: Ints, terms: Floats2) -> int:
    """List an item's non-zero features within a band. Returns how many there are."""
    used = 0
    for place in range(len(a)):
        if a[place] != 0.0:
            at, square = np.uint64(used), a[place] * a[place]
            places[at], terms[at, _OWN], power = place, a[place] * scale, square * scale
            terms[at, _T1], terms[at, _T3] = power * _C1, power * square * _C3
            power *= square * square
            terms[at, _T5], terms[at, _T7] = power * _C5, power * square * _C7
            used += 1
    return used


@kernel
def pass_through(gate: Gate, matrix: Floats2, offsets: Floats2, b: Floats, with_b: Floats, with_a: Floats) -> None:
    """Write aᵀMb and aᵀMa for each item a, with M = σ(aaᵀ) ⊙ (1 + offsets) ⊙ matrix. Only active rows are read."""
    items, peaks, band, places, terms = gate.items, gate.peaks, gate.band, gate.places, gate.terms
    count, width, sigmoid = gate.count, gate.width, gate.sigmoid
    for item in range(count):
        with_b[item], with_a[item] = 0.0, 0.0
    for first in range(0, width, _BAND):
        stop = min(first + _BAND, width)
        for feature in range(first, stop):
            for column in range(0, width if gate.active[feature] != 0.0 else 0, LANES):
                at = (feature, column)
                store(band, (feature - first, column), load(matrix, at) * (load(offsets, at) + 1.0))
        for item in range(count):
            used = _expand(items[item, first:stop], 1.0, places, terms)
            by_b = by_a = repeat(0.0)
            for column in range(0, width if used else 0, LANES):
                a = load(items, (item, column))
                passed = f1 = f3 = f5 = f7 = repeat(0.0)
                if sigmoid and peaks[item] <= 1.0:
                    for entry in range(used):
                        line = load(band, (places[entry], column))
                        passed += line * terms[entry, _OWN]
                        f1 += line * terms[entry, _T1]
                        f3 += line * terms[entry, _T3]
                        f5 += line * terms[entry, _T5]
                        f7 += line * terms[entry, _T7]
                    square = a * a
                    passed = 0.5 * passed + a * (f1 + square * (f3 + square * (f5 + square * f7)))
                else:
                    for entry in range(used):
                        own = terms[entry, _OWN]
                        passed += load(band, (places[entry], column)) * own * _gates_of(a * own, sigmoid)
                by_b += passed * load(b, column)
                by_a += passed * a
            with_b[item] += total(by_b)
            with_a[item] += total(by_a)


@kernel
def add_gradient(gate: Gate, matrix: Floats2, b: Floats, errors: Floats, gradient: Floats2) -> None:
    """Add the slope by `offsets` of each item's aᵀMb, times its error."""
    items, peaks, band, places, terms = gate.items, gate.peaks, gate.band, gate.places, gate.terms
    width, sigmoid = gate.width, gate.sigmoid
    for first in range(0, width, _BAND):
        stop = min(first + _BAND, width)
        for place in range(stop - first):
            for column in range(0, width, LANES):
                store(band, (place, column), 0.0)
        for item in range(gate.count):
            used = _expand(items[item, first:stop], errors[item], places, terms) if errors[item] != 0.0 else 0
            for column in range(0, width if used else 0, LANES):
                a = load(items, (item, column))
                if sigmoid and peaks[item] <= 1.0:
                    square = a * a
                    a3 = a * square
                    a5 = a3 * square
                    a7 = a5 * square
                    for entry in range(used):
                        line = load(band, (places[entry], column)) + repeat(0.5) * terms[entry, _OWN]
                        line += a * terms[entry, _T1] + a3 * terms[entry, _T3]
                        store(band, (places[entry], column), line + a5 * terms[entry, _T5] + a7 * terms[entry, _T7])
                else:
                    for entry in range(used):
                        at, gates = (places[entry], column), _gates_of(a * items[item, first + places[entry]], sigmoid)
                        store(band, at, load(band, at) + gates * terms[entry, _OWN])
        for feature in range(first, stop):
            for column in range(0, width if gate.active[feature] != 0.0 else 0, LANES):
                at, slopes = (feature, column), load(band, (feature - first, column))
                store(gradient, at, load(gradient, at) + slopes * load(matrix, at) * load(b, column))
