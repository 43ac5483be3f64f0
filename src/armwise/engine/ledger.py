"""How often each action was shown and what it earned, whatever the policy."""

from collections.abc import Sequence

import numpy as np

from armwise.compiled.arrays import Floats2, Ints2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find, remove
from armwise.features.items import ActionId

SHOWN, EARNED, SQUARED = range(3)


class Ledger(State):
    actions: Table
    totals: Floats2  # by action: SHOWN, EARNED, and the SQUARED rewards
    events: int
    ones: int
    newcomers: Ints2  # actions whose ids Python has yet to record: the row here, and where to find the id
    waiting: int
    ids: dict[int, ActionId]  # by row
    scratch = ("newcomers", "waiting")

    def __init__(self) -> None:
        super().__init__(actions=Table(), totals=np.zeros((0, 3)), newcomers=np.zeros((0, 2)), ids={})

    def name_newcomers(self, ids: Sequence[ActionId]) -> None:
        rows, sources = self.newcomers[: self.waiting].T.tolist()
        self.ids.update(zip(rows, map(ids.__getitem__, sources), strict=True))
        self.waiting = 0

    def forget(self, key: int) -> None:
        row = remove(self.actions, key)
        if row >= 0:
            self.totals[row] = 0
            del self.ids[row]


@inline
def record(ledger: Ledger, key: int, source: int, reward: float) -> None:
    row = find(ledger.actions, key)
    if row < 0:
        row = add(ledger.actions, key)
        reserve(ledger, "totals", row + 1)
        reserve(ledger, "newcomers", ledger.waiting + 1)
        ledger.newcomers[ledger.waiting, 0], ledger.newcomers[ledger.waiting, 1] = row, source
        ledger.waiting += 1
    ledger.totals[row, SHOWN] += 1.0
    ledger.totals[row, EARNED] += reward
    ledger.totals[row, SQUARED] += reward * reward
    ledger.events += 1
    ledger.ones += reward == 1.0
