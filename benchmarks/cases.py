"""What the table of `everything` is made of: cases, and the simulated logs that they run on."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

import armwise


class Case(NamedTuple):
    """`ours` and `theirs` take the size, prepare all that is not timed, and return the function to time."""

    feature: str
    shape: str  # with {} for the size
    size: int  # the small one
    ours: Callable
    peer: str
    theirs: Callable
    calls: int = 1  # the fewest that show the average cost


class Shape(NamedTuple):
    events: int = 20_000
    actions: int = 20
    features: int = 3
    users: int = 0
    id_length: int = 0

    @property
    def ids(self):
        return [f"a{action}".rjust(self.id_length, "x") for action in range(self.actions)]


def varying(field, prepare, **fixed):
    """Make a function of a shape into a function of one of its fields."""
    return lambda size: prepare(Shape(**fixed, **{field: size}))


@functools.cache
def simulated_log(shape):
    """A uniform log of clicks with dense features. Actions and users take turns, so that all of them occur."""
    generator = np.random.default_rng(0)
    x, shown = generator.normal(size=(shape.features, shape.events)), generator.permutation(shape.events)
    actions = shown % shape.actions
    clicks = generator.random(shape.events) < 1 / (1 + np.exp(2 - x[0] * np.cos(actions)))
    columns = {"action": pl.Series(shape.ids)[actions], "reward": clicks.astype(int), "probability": 1 / shape.actions}
    if shape.users:
        columns["user"] = ("u" + pl.Series(np.arange(shape.events) % shape.users).cast(str)).str.pad_start(
            shape.id_length, "x"
        )
    return pl.DataFrame(columns | {f"f{feature}": row.round(4) for feature, row in enumerate(x)})


def visits(shape):
    return simulated_log(shape).drop("action", "reward", "probability")


@functools.cache
def trained(shape, policy="auto"):
    return armwise.Bandit(policy, seed=0).fit(simulated_log(shape))
