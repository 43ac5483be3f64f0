"""Remembered events near the present one: evidence that no straight line through the features can hold."""

import numpy as np

from armwise.compiled.arrays import Floats, Ints2, Singles, Singles2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, load, store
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
    searched: Floats  # what the last search began from: `stored`, `count`, the actions, the width and the vector
    scratch = ("distances", "nearest", "closest", "best_other", "best_column", "second_other", "searched")

    def __init__(self) -> None:
        super().__init__(points=np.zeros((0, CAPACITY)), tags=np.zeros((0, 2)), distances=np.zeros(CAPACITY))

    def forget(self, columns: list[int], user: int) -> None:
        tags = self.tags[: self.count]
        kept = np.flatnonzero(~np.isin(tags[:, _OUTCOME] // 2, columns) & (tags[:, _USER] != user))
        if len(kept) < self.count:
            self.points[:, : len(kept)], self.tags[: len(kept)] = self.points[:, kept], self.tags[kept]
            self.points[:, len(kept) :], self.tags[len(kept) :], self.count = 0, 0, len(kept)


@inline
def _repeats_last(neighbours: Neighbours, vector: Floats, width: int, actions: int) -> bool:
    """An event is often learned right after it was decided."""
    reserve(neighbours, "searched", 4 + width)
    searched, changes = neighbours.searched, 0
    for at, number in enumerate((neighbours.stored, neighbours.count, actions, width)):
        changes += searched[at] != number
        searched[at] = number
    for feature in range(width):
        changes += searched[4 + feature] != vector[feature]
        searched[4 + feature] = vector[feature]
    return changes == 0


@inline
def _measure_distances(neighbours: Neighbours, vector: Floats, width: int) -> None:
    points, distances, count = neighbours.points, neighbours.distances, neighbours.count
    width = min(width, len(points))
    for event in range(0, count, LANES):
        store(distances, event, 0.0)
    # Four features share a pass. The last is filled up with the intercept, in which no events differ.
    for a in range(1, width, 4):
        b, c, d = (a + 1) * (a + 1 < width), (a + 2) * (a + 2 < width), (a + 3) * (a + 3 < width)
        at_a, at_b, at_c, at_d = (
            np.float32(vector[a]),
            np.float32(vector[b]),
            np.float32(vector[c]),
            np.float32(vector[d]),
        )
        for event in range(0, count, LANES):
            e, f = load(points, (a, event)) - at_a, load(points, (b, event)) - at_b
            g, h = load(points, (c, event)) - at_c, load(points, (d, event)) - at_d
            store(distances, event, load(distances, event) + e * e + f * f + g * g + h * h)


@kernel
def search(neighbours: Neighbours, vector: Floats, width: int, actions: int) -> None:
    """Find how near each action's nearest good and nearest poor event is."""
    if _repeats_last(neighbours, vector, width, actions):
        return
    _measure_distances(neighbours, vector, width)
    reserve(neighbours, "nearest", 2 * actions)
    distances, nearest, tags = neighbours.distances, neighbours.nearest, neighbours.tags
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
