"""Remembered events near the present one: evidence that no straight line through the features can hold."""

import numpy as np

from armwise.compiled.arrays import Floats, Ints2, Singles, Singles2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, repeat, store
from armwise.compiled.state import State

CAPACITY = 2048
WIDEST = 160
CLUES = 6
_OUTCOME, _USER = range(2)
_FAR = 1e30


class Neighbours(State):
    points: Singles2  # by feature and event
    tags: Ints2  # by event: its action's column, doubled, plus 1 if it went well; and its user
    count: int
    stored: int
    distances: Singles
    nearest: Floats  # by outcome, as in `tags`
    closest: float
    best_other: float
    best_column: int
    second_other: float
    scratch = ("distances", "nearest", "closest", "best_other", "best_column", "second_other")

    def __init__(self) -> None:
        super().__init__(points=np.zeros((0, CAPACITY)), tags=np.zeros((0, 2)), distances=np.zeros(CAPACITY))

    def forget(self, columns: list[int], user: int) -> None:
        tags = self.tags[: self.count]
        kept = np.flatnonzero(~np.isin(tags[:, _OUTCOME] // 2, columns) & (tags[:, _USER] != user))
        if len(kept) < self.count:
            self.points[:, : len(kept)], self.tags[: len(kept)] = self.points[:, kept], self.tags[kept]
            self.points[:, len(kept) :], self.tags[len(kept) :], self.count = 0, 0, len(kept)


@kernel
def search(neighbours: Neighbours, vector: Floats, width: int, actions: int) -> None:
    """Find how near each action's nearest good and nearest poor event is."""
    reserve(neighbours, "nearest", 2 * actions)
    points, distances, nearest, tags = neighbours.points, neighbours.distances, neighbours.nearest, neighbours.tags
    for first in range(0, neighbours.count, 4 * LANES):
        a = b = c = d = repeat(np.float32(0))
        for feature in range(1, min(width, len(points))):
            value = repeat(np.float32(vector[feature]))
            e, f = load(points, (feature, first)) - value, load(points, (feature, first + LANES)) - value
            g, h = (
                load(points, (feature, first + 2 * LANES)) - value,
                load(points, (feature, first + 3 * LANES)) - value,
            )
            a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
        store(distances, first, a)
        store(distances, first + LANES, b)
        store(distances, first + 2 * LANES, c)
        store(distances, first + 3 * LANES, d)
    for outcome in range(2 * actions):
        nearest[outcome] = _FAR
    for event in range(neighbours.count):
        if distances[event] < nearest[np.uint64(tags[event, _OUTCOME])]:
            nearest[np.uint64(tags[event, _OUTCOME])] = distances[event]
    closest, best, second, best_column = _FAR, _FAR, _FAR, -1
    for column in range(actions):
        good = nearest[2 * column + 1]
        closest, second = min(closest, good, nearest[2 * column]), min(second, max(best, good))
        if good < best:
            best, best_column = good, column
    neighbours.closest, neighbours.best_other, neighbours.second_other = closest, best, second
    neighbours.best_column = best_column


@inline
def write_clues(neighbours: Neighbours, column: int, out: Floats, at: int) -> None:
    """How near an action's nearest good and poor events are, and any other action's good one; softly and sharply."""
    good, poor = (neighbours.nearest[2 * column + 1], neighbours.nearest[2 * column]) if column >= 0 else (_FAR, _FAR)
    other = neighbours.second_other if column == neighbours.best_column else neighbours.best_other
    unit = neighbours.closest + 1e-4 if neighbours.count else 0.0
    for distance in (good, poor, other):
        nearness = unit / (distance + 1e-4)
        out[at], out[at + 1] = nearness, nearness**4
        at += 2


@kernel
def remember_event(neighbours: Neighbours, vector: Floats, width: int, column: int, went_well: bool, user: int) -> None:
    """Store an event; once memory is full, over the oldest."""
    at = neighbours.count if neighbours.count < CAPACITY else neighbours.stored % CAPACITY
    reserve(neighbours, "points", width)
    reserve(neighbours, "tags", at + 1)
    for feature in range(width):
        neighbours.points[feature, at] = vector[feature]
    neighbours.tags[at, _OUTCOME], neighbours.tags[at, _USER] = 2 * column + went_well, user
    neighbours.count, neighbours.stored = max(neighbours.count, at + 1), neighbours.stored + 1
