"""Products with AdaLinUCB's gate σ(aaᵀ), which is never formed.

For |t| ≤ 1 an odd polynomial gives σ(t) within 7e-8. It splits σ(aᵢaⱼ) into five products of a power of aᵢ
and a power of aⱼ, so no exponential is needed. Larger features take the exact σ.
"""

import math

from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, repeat, store

TERMS = 5
_C1, _C3, _C5, _C7 = 0.249999419, -0.0208254095, 0.002053929, -0.0001694238


@inline
def gate(product: float, sigmoid: bool) -> float:
    if not sigmoid:
        return 1.0
    return 0.5 if product == 0.0 else 1.0 / (1.0 + math.exp(-product))


@inline
def _expand(a: Floats, width: int, scale: float, terms: Floats2) -> bool:
    """Write the polynomial's factors that belong to aᵢ. Returns whether it holds for this vector."""
    beyond = 0
    for feature in range(width):
        beyond += abs(a[feature]) > 1.0
    if beyond:
        return False
    for column in range(0, width, LANES):
        values = load(a, column)
        square = values * values
        power = square * scale
        store(terms, (0, column), values * (0.5 * scale))
        store(terms, (1, column), power * _C1)
        power *= square
        store(terms, (2, column), power * _C3)
        power *= square
        store(terms, (3, column), power * _C5)
        store(terms, (4, column), power * square * _C7)
    return True


@kernel
def pass_through(matrix: Floats2, a: Floats, width: int, sigmoid: bool, terms: Floats2, out: Floats) -> None:
    """Write (σ(aaᵀ) ⊙ matrix)ᵀa. Rows of the matrix where a is zero are not read."""
    if sigmoid and _expand(a, width, 1.0, terms):
        t0, t1, t3, t5, t7 = terms[0], terms[1], terms[2], terms[3], terms[4]
        for column in range(0, width, LANES):
            f0 = f1 = f3 = f5 = f7 = repeat(0.0)
            for feature in range(width):
                if a[feature] != 0.0:
                    line = load(matrix, (feature, column))
                    f0 += line * t0[feature]
                    f1 += line * t1[feature]
                    f3 += line * t3[feature]
                    f5 += line * t5[feature]
                    f7 += line * t7[feature]
            values = load(a, column)
            square = values * values
            store(out, column, f0 + values * (f1 + square * (f3 + square * (f5 + square * f7))))
        return
    for column in range(0, width, LANES):
        store(out, column, 0.0)
    for feature in range(width):
        if a[feature] != 0.0:
            for column in range(width):
                out[column] += a[feature] * gate(a[feature] * a[column], sigmoid) * matrix[feature, column]


@kernel
def accumulate(matrix: Floats2, a: Floats, width: int, sigmoid: bool, terms: Floats2, scale: float) -> None:
    """Add scale·diag(a)·σ(aaᵀ) to a matrix."""
    if sigmoid and _expand(a, width, scale, terms):
        t0, t1, t3, t5, t7 = terms[0], terms[1], terms[2], terms[3], terms[4]
        for column in range(0, width, LANES):
            a1 = load(a, column)
            square = a1 * a1
            a3 = a1 * square
            a5 = a3 * square
            a7 = a5 * square
            for feature in range(width):
                if a[feature] != 0.0:
                    line = load(matrix, (feature, column)) + t0[feature]
                    line += a1 * t1[feature] + a3 * t3[feature] + a5 * t5[feature] + a7 * t7[feature]
                    store(matrix, (feature, column), line)
        return
    for feature in range(width):
        if a[feature] != 0.0:
            for column in range(width):
                matrix[feature, column] += scale * a[feature] * gate(a[feature] * a[column], sigmoid)
