"""Each user's latest trials, as linked rows of one pool, so that windows of any size waste no room."""

from collections.abc import Iterable

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, Ints2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find

NEXT, ENDS_TRIAL, IS_FULL = range(3)  # IS_FULL: the row's trial revealed every candidate's reward
REWARD, EXPOSURE = range(2)
OLDEST, NEWEST, TRIALS, ROWS, RECEIVED = range(5)


class Windows(State):
    """Row 0 is never used: it ends every list."""

    size: int
    special_users: Table
    special_sizes: Ints
    queues: Ints2  # by owner: OLDEST and NEWEST row, TRIALS and ROWS held, trials RECEIVED in all
    features: Floats2
    outcomes: Floats2  # REWARD and EXPOSURE
    links: Ints2  # NEXT, ENDS_TRIAL and IS_FULL
    highest: int
    first_free: int
    held: int
    scratch = ("size", "special_users", "special_sizes")

    def __init__(self, size: int, sizes_by_key: Iterable[tuple[int, int]]) -> None:
        special = dict(sizes_by_key)
        super().__init__(size=size, special_users=Table(), special_sizes=list(special.values()))
        self.queues, self.outcomes, self.links = np.zeros((0, 5), int), np.zeros((0, 2)), np.zeros((0, 3), int)
        for key in special:
            add(self.special_users, key)

    def forget(self, owner: int) -> None:
        trim(self, owner, 0)
        self.queues[owner] = 0


@inline
def size_for(windows: Windows, user: int) -> int:
    row = find(windows.special_users, user)
    return int(windows.special_sizes[row]) if row >= 0 else windows.size


@kernel
def trim(windows: Windows, owner: int, trials: int) -> None:
    """Erase an owner's oldest trials until this many are left."""
    queue, links, features = windows.queues[owner], windows.links, windows.features
    while queue[TRIALS] > trials:
        row = queue[OLDEST]
        queue[OLDEST] = links[row, NEXT]
        queue[TRIALS] -= links[row, ENDS_TRIAL]
        queue[ROWS] -= 1
        for column in range(features.shape[1]):
            features[row, column] = 0.0
        windows.outcomes[row, REWARD] = 0.0
        links[row, NEXT], windows.first_free = windows.first_free, row
        windows.held -= 1


@kernel
def push(windows: Windows, owner: int, x: Floats, reward: float, exposure: float, is_full: bool, ends: bool) -> None:
    """Append one row; `ends` marks the last of its trial."""
    row = windows.first_free
    if row:
        windows.first_free = windows.links[row, NEXT]
    else:
        row = windows.highest + 1
        reserve(windows, "features", row + 1)
        reserve(windows, "outcomes", row + 1)
        reserve(windows, "links", row + 1)
        windows.highest = row
    queue, links, features = windows.queues[owner], windows.links, windows.features
    for column in range(len(x)):
        features[row, column] = x[column]
    windows.outcomes[row, REWARD], windows.outcomes[row, EXPOSURE] = reward, exposure
    links[row, NEXT], links[row, ENDS_TRIAL], links[row, IS_FULL] = 0, ends, is_full
    if queue[ROWS]:
        links[queue[NEWEST], NEXT] = row
    else:
        queue[OLDEST] = row
    queue[NEWEST] = row
    queue[ROWS] += 1
    queue[TRIALS] += ends
    queue[RECEIVED] += ends
    windows.held += 1
