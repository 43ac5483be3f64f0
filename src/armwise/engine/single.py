"""One decision at a time, from packed Python values."""

from typing import Any

import numpy as np

from armwise.compiled.arrays import Bytes, Floats, Floats2, Ints
from armwise.compiled.calls import as_array
from armwise.compiled.kernel import kernel
from armwise.compiled.state import State
from armwise.engine.core import Engine, draw, foresee, teach
from armwise.engine.notes import HEADER, PICK
from armwise.ensembles.base import MEMBER_CHANCES
from armwise.features.encoder import Encoder, read_features, read_id
from armwise.features.event import Event, offer_every_row
from armwise.features.items import clear, read_items
from armwise.features.keys import CONTEXT, NOBODY
from armwise.features.names import close_event, roll_back
from armwise.features.wire import NOTHING, token

ALREADY_LEARNED, NEW_ACTIONS, ONLY_ONES = 1, 2, 4
SUSPECT_ONES = 50
_REMEMBERED = 1 << 16


class Lesson(State):
    """What `learn_one` needs besides its arguments."""

    engine: Engine
    recent: Ints  # the numbers of the decisions last learned
    slate_rewards: Floats
    advice: Floats2  # by slot; only an ensemble has any

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine=engine, recent=np.zeros(_REMEMBERED, np.int64))
        self.advice = np.zeros((1, MEMBER_CHANCES + len(engine.plan.floors)))

    def fill(self, name: str, by_slot: Any) -> None:
        """Write into one of the arrays, which is far quicker than replacing it."""
        if len(getattr(self, name)) < len(by_slot):
            self.grow(name, len(by_slot))
        getattr(self, name)[: len(by_slot)] = by_slot


@kernel
def _read_situation(encoder: Encoder, data: Bytes, event: Event) -> None:
    """Read a packed pair of user and context."""
    event.user, at = (NOBODY, 2) if token(data, 1)[0] == NOTHING else read_id(encoder, data, 1)
    event.context.count = 0
    read_features(encoder, data, at, CONTEXT, event.context)


@kernel
def choose_one(engine: Engine, situation: bytes, slots: int, notes: Floats) -> int:
    """Decide among the offered candidates. Returns the first slot's."""
    engine.encoder.naming = engine.runs_python
    _read_situation(engine.encoder, as_array(situation), engine.asked)
    foresee(engine, slots, notes)
    draw(engine, notes)
    roll_back(engine.encoder.names)
    return int(notes[HEADER + PICK])


@kernel
def learn_one(lesson: Lesson, situation: bytes, shown: bytes, reward: float, slot: int, number: int) -> int:
    """Learn a packed mapping of the shown items: one with `reward`, or a slate with `lesson.slate_rewards`.

    `number` is the decision's, or 0 if something else decided. Returns flags for Python to act on.
    """
    engine = lesson.engine
    event, encoder, ledger = engine.told, engine.encoder, engine.ledger
    if number != 0 and lesson.recent[number % _REMEMBERED] == number:
        return ALREADY_LEARNED
    encoder.naming, event.has_rewards = True, False
    _read_situation(encoder, as_array(situation), event)
    clear(event.items)
    read_items(event.items, encoder, as_array(shown))
    offer_every_row(event)
    before, is_advised = ledger.events, number != 0 and len(engine.plan.floors) > 1
    for candidate in range(event.count):
        if event.count > 1:
            slot, reward = candidate, lesson.slate_rewards[candidate]
        advice = lesson.advice[candidate] if is_advised else lesson.slate_rewards[:0]
        teach(engine, candidate, slot, reward, advice, candidate)
    if number != 0:
        lesson.recent[number % _REMEMBERED] = number
    close_event(encoder.names)
    only_ones = before < SUSPECT_ONES <= ledger.events == ledger.ones
    return NEW_ACTIONS * (ledger.waiting > 0) + ONLY_ONES * only_ones
