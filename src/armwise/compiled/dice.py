"""Randomness that is a pure function of a seed and a counter (SplitMix64), so it can be saved and replayed."""

import math

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State


class Dice(State):
    position: int


@inline
def scramble(number: int) -> int:
    bits = np.uint64(number)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ (bits >> np.uint64(31))))


@inline
def uniform(dice: Dice) -> float:
    """A draw from [0, 1)."""
    dice.position = int(np.int64(np.uint64(dice.position) + np.uint64(0x9E3779B97F4A7C15)))
    return (scramble(dice.position) & ((1 << 53) - 1)) * 2.0**-53


@inline
def below(dice: Dice, count: int) -> int:
    return int(uniform(dice) * count)


@inline
def weighted(dice: Dice, chances: Floats) -> int:
    """An index drawn by chances that sum to 1. Rounding never lands on a chance of zero."""
    left, last = uniform(dice), 0
    for index in range(len(chances)):
        if chances[index] > 0.0:
            last = index
            left -= chances[index]
            if left < 0.0:
                break
    return last


@kernel
def normal(dice: Dice) -> float:
    """A standard normal draw by Leva's ratio of uniforms, which rarely needs a logarithm."""
    while True:
        u, v = 1.0 - uniform(dice), 1.7156 * (uniform(dice) - 0.5)
        x, y = u - 0.449871, abs(v) + 0.386595
        distance = x * x + y * (0.196 * y - 0.25472 * x)
        if distance < 0.27597 or (distance <= 0.27846 and v * v <= -4.0 * u * u * math.log(u)):
            return v / u


@kernel
def gamma(dice: Dice, shape: float) -> float:
    """A gamma draw by Marsaglia and Tsang's method."""
    shrink = 1.0
    if shape < 1.0:
        shrink = (1.0 - uniform(dice)) ** (1.0 / shape)
        shape += 1.0
    mode = shape - 1.0 / 3.0
    step = 1.0 / math.sqrt(9.0 * mode)
    while True:
        x = normal(dice)
        cube = (1.0 + step * x) ** 3
        if cube > 0.0:
            u = 1.0 - uniform(dice)
            if u < 1.0 - 0.0331 * x**4 or math.log(u) < 0.5 * x * x + mode * (1.0 - cube + math.log(cube)):
                return shrink * mode * cube


@inline
def beta(dice: Dice, successes: float, failures: float) -> float:
    first = gamma(dice, successes)
    return first / (first + gamma(dice, failures))
