"""The normal and beta distributions, each only as exactly as its use in Thompson sampling needs."""

import math

import numpy as np
from numba.extending import get_cython_function_address

from armwise.compiled.kernel import inline

TAIL = 8.0  # standard deviations
SMALLEST = 1e-300
_PER_DEVIATION = 128  # entries in the table of the normal's log CDF, which is then good to 1e-5
_LOG_CDF = np.log([0.5 * math.erfc(-z * math.sqrt(0.5)) for z in np.arange(-TAIL, TAIL + 0.1, 1 / _PER_DEVIATION)])


def scipy_address(function: str) -> int:
    from scipy.special import cython_special

    # SciPy exports a function once for each float type; the capsule's label gives the signature.
    exported = cython_special.__pyx_capi__
    name = next(name for name in exported if name.endswith(function) and "double (" in repr(exported[name]))
    return int(get_cython_function_address(cython_special.__name__, name))


@inline
def tail_bound(is_beta: bool, mean: float, width: float, bar: float) -> float:
    """At least the chance of a score above `bar`.

    That is Chernoff's bound for a normal. For a beta, whose shapes must be at least 1, it is Bernstein's bound, or
    near 1 the tail of the luckiest beta that has as many trials and one or two misses.
    """
    gap, scatter, cap = max(bar - mean, 0.0), 2.0 * width * width, 1.0
    if is_beta:
        scatter = (2.0 * mean * (1.0 - mean) + 4 / 3 * max(1.0 - 2.0 * mean, 0.0) * gap) / (width + 1.0)
        cap = width * (1.0 - bar)
        cap *= 0.5 * cap if (1.0 - mean) * width >= 2.0 else 1.0
    # 1/(1 + t/8)⁸ is at least exp(−t).
    root = scatter / (scatter + 0.125 * gap * gap + SMALLEST)
    root *= root
    root *= root
    return min(root * root if gap > 0.0 else 1.0, cap)


@inline
def rough_cdf(z: float) -> float:
    """The normal CDF within 2.5e-4 (Abramowitz and Stegun 26.2.18), in a form that vectorises."""
    x = min(abs(z), 20.0)
    base = 1.0 + x * (0.196854 + x * (0.115194 + x * (0.000344 + x * 0.019527)))
    return 0.5 + math.copysign(0.5 - 0.5 / (base * base * base * base), z)


@inline
def normal_log_cdf(z: float) -> float:
    if z < -TAIL:
        return float(max(_LOG_CDF[0] - 0.5 * (z * z - TAIL * TAIL), math.log(SMALLEST)))
    if not z < TAIL:
        return 0.0
    place = (z + TAIL) * _PER_DEVIATION
    entry = int(place)
    return float(_LOG_CDF[entry] + (place - entry) * (_LOG_CDF[entry + 1] - _LOG_CDF[entry]))


@inline
def _skew(ratio: float) -> float:
    gap = 1.0 - ratio
    return gap / 3.0 if abs(gap) < 1e-4 else (1.0 - ratio * ratio + 2.0 * ratio * math.log(ratio)) / (gap * gap)


@inline
def normal_deviate(a: float, b: float, x: float) -> float:
    """Where the normal CDF equals a beta's at x, by Peizer and Pratt's formula: within 1e-5 for shapes from 25 on."""
    n, y = a + b - 1.0, 1.0 - x
    distance = b - 1 / 3 - (n + 1 / 3) * y + 0.02 * (x / b - y / a + (x - 0.5) / (a + b))
    stretch = 1.0 + x * _skew((b - 0.5) / (n * y)) + y * _skew((a - 0.5) / (n * x))
    return distance * math.sqrt(stretch / ((n + 1 / 6) * x * y))
