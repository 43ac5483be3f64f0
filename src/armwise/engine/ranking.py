"""Rank the candidates of many events at once."""

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints2
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.engine.core import Engine, draw, foresee
from armwise.engine.notes import (
    CHANCE,
    HEADER,
    LINK,
    LOW,
    PICK,
    RECORD,
    SPAN,
    forecast,
    forecast_at,
    notes_size,
    read_advice,
    read_scores,
)
from armwise.ensembles.base import MEMBER_CHANCES, PROBABILITY
from armwise.features.batch import Batch, load_event
from armwise.models.base import expected_reward


class Ranking(State):
    """The first `k` candidates of a run of a batch's events. Row 0 fills the places of events that have fewer."""

    rows: Ints2  # by event and rank: a row of the batch's items
    scores: Floats2
    chances: Floats2  # only when drawn
    notes: Floats
    expected: Floats
    advice: Floats2

    def __init__(self, engine: Engine, events: int, k: int) -> None:
        super().__init__(**{name: np.zeros((events, k)) for name in ("rows", "scores", "chances")})
        self.advice = np.zeros((k, MEMBER_CHANCES + len(engine.plan.floors)))


@inline
def _forecast(engine: Engine, batch: Batch, index: int, ranking: Ranking) -> int:
    """Write an event's forecasts into the notes. Returns how many places it fills."""
    event, plan = engine.asked, engine.plan
    load_event(event, batch, index)
    places = min(ranking.rows.shape[1], event.count)
    reserve(ranking, "notes", notes_size(len(plan.floors), plan.models, event.count, places))
    reserve(ranking, "expected", event.count)
    foresee(engine, places, ranking.notes)
    return int(places)


@kernel
def rank_best(engine: Engine, batch: Batch, first: int, ranking: Ranking) -> None:
    """By expected reward; of equals, the earlier candidate. No turn is used up."""
    turn, event, plan, alone = engine.turn, engine.asked, engine.plan, len(engine.plan.floors) == 1
    for index in range(len(ranking.rows)):
        places, held = _forecast(engine, batch, first + index, ranking), 0
        engine.turn = turn
        rows, scores, expected, notes = ranking.rows[index], ranking.scores[index], ranking.expected, ranking.notes
        # A lone model's centres rank as its expected rewards do, so only the winners' need converting.
        at = forecast_at(plan, notes, 0)
        if alone:
            expected = forecast(notes, at, event.count)[0]
        else:
            read_scores(plan, notes, engine.work, expected)
        for candidate in range(event.count):
            if held == places and expected[candidate] <= scores[places - 1]:
                continue
            held = min(held + 1, places)
            place = held - 1
            while place > 0 and scores[place - 1] < expected[candidate]:
                rows[place], scores[place] = rows[place - 1], scores[place - 1]
                place -= 1
            rows[place], scores[place] = event.rows[candidate], expected[candidate]
        for place in range(places if alone else 0):
            scores[place] = expected_reward(int(notes[at + LINK]), notes[at + LOW], notes[at + SPAN], scores[place])


@kernel
def rank_drawn(engine: Engine, batch: Batch, first: int, ranking: Ranking) -> None:
    """As `choose` would draw them."""
    for index in range(len(ranking.rows)):
        places, notes = _forecast(engine, batch, first + index, ranking), ranking.notes
        read_scores(engine.plan, notes, engine.work, ranking.expected)
        draw(engine, notes)
        is_known = notes[HEADER + CHANCE] > 0.0
        if not is_known:
            read_advice(engine.plan, notes, engine.work, False, ranking.advice)
        for place in range(places):
            record = HEADER + RECORD * place
            pick = int(notes[record + PICK])
            ranking.rows[index, place], ranking.scores[index, place] = engine.asked.rows[pick], ranking.expected[pick]
            ranking.chances[index, place] = notes[record + CHANCE] if is_known else ranking.advice[place, PROBABILITY]
