"""Rank the candidates of many events at once."""

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, SmallInts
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
from armwise.features.batch import Batch, load_event, load_situation
from armwise.models.base import expected_reward


class Ranking(State):
    """The first `k` candidates of some of a batch's events, one event after another."""

    k: int
    filled: int
    events: SmallInts  # by place: the event's number in the batch
    ranks: Ints  # from 1
    rows: SmallInts  # of the batch's items
    scores: Floats
    chances: Floats  # only when drawn
    notes: Floats
    expected: Floats  # by candidate
    advice: Floats2

    def __init__(self, engine: Engine, places: int, k: int) -> None:
        super().__init__(k=k, events=np.empty(places, np.int32), rows=np.empty(places, np.int32))
        self.ranks, self.scores, self.chances = np.empty(places, np.int64), np.empty(places), np.empty(places)
        self.advice = np.zeros((k, MEMBER_CHANCES + len(engine.plan.floors)))


@inline
def _is_worse(score: float, pick: int, other_score: float, other_pick: int) -> bool:
    return (score < other_score) | ((score == other_score) & (pick > other_pick))


@inline
def _sink(scores: Floats, picks: Ints, size: int, top: int, score: float, pick: int) -> None:
    """Put an entry at or below `top` in a heap that has its worst first."""
    at = top
    for _ in range(size):
        child = 2 * at + 1
        if child + 1 < size:
            child += _is_worse(scores[child + 1], picks[child + 1], scores[child], picks[child])
        if child >= size or not _is_worse(scores[child], picks[child], score, pick):
            break
        scores[at], picks[at] = scores[child], picks[child]
        at = child
    scores[at], picks[at] = score, pick


@kernel
def keep_best(ranking: Ranking, batch: Batch, index: int, expected: Floats) -> None:
    """Fill an event's places with the highest of its candidates' scores; of equals, the earlier candidate."""
    start, places = ranking.filled, min(ranking.k, len(expected))
    scores, picks = ranking.scores[start:], ranking.ranks[start:]
    for place in range(places - 1, -1, -1):
        _sink(scores, picks, places, place, expected[place], place)
    least, others = scores[0], expected[places:]
    for other in range(len(others)):
        if others[other] > least:
            _sink(scores, picks, places, 0, others[other], places + other)
            least = scores[0]
    for place in range(places - 1, -1, -1):
        score, pick = scores[0], picks[0]
        _sink(scores, picks, place, 0, scores[place], picks[place])
        scores[place], picks[place], ranking.events[start + place] = score, place + 1, index
        ranking.rows[start + place] = batch.pool_rows[batch.pool_spans[index, 0] + pick]
    ranking.filled += places


@inline
def _forecast(engine: Engine, batch: Batch, index: int, first: int, ranking: Ranking) -> int:
    """Write an event's forecasts into the notes. Returns how many places it fills."""
    event, plan, spans = engine.asked, engine.plan, batch.pool_spans
    if index > first and spans[index, 0] == spans[index - 1, 0] and spans[index, 1] == spans[index - 1, 1]:
        load_situation(event, batch, index)
    else:
        load_event(event, batch, index)
    places = min(ranking.k, event.count)
    reserve(ranking, "notes", notes_size(len(plan.floors), plan.models, event.count, places))
    reserve(ranking, "expected", event.count)
    foresee(engine, places, ranking.notes)
    return int(places)


@kernel
def rank_best(engine: Engine, batch: Batch, first: int, stop: int, ranking: Ranking) -> None:
    """By expected reward. No turn is used up."""
    turn, event, plan, scores = engine.turn, engine.asked, engine.plan, ranking.scores
    for index in range(first, stop):
        places, notes = _forecast(engine, batch, index, first, ranking), ranking.notes
        engine.turn = turn
        if len(plan.floors) > 1:
            read_scores(plan, notes, engine.work, ranking.expected)
            keep_best(ranking, batch, index, ranking.expected[: event.count])
            continue
        # A lone model's centres rank as its expected rewards do, so only the winners' need converting.
        at = forecast_at(plan, notes, 0)
        keep_best(ranking, batch, index, forecast(notes, at, event.count)[0])
        for place in range(ranking.filled - places, ranking.filled):
            scores[place] = expected_reward(int(notes[at + LINK]), notes[at + LOW], notes[at + SPAN], scores[place])


@kernel
def rank_drawn(engine: Engine, batch: Batch, first: int, stop: int, ranking: Ranking) -> None:
    """As `choose` would draw them."""
    for index in range(first, stop):
        places, notes = _forecast(engine, batch, index, first, ranking), ranking.notes
        read_scores(engine.plan, notes, engine.work, ranking.expected)
        draw(engine, notes)
        is_known = notes[HEADER + CHANCE] > 0.0
        if not is_known:
            read_advice(engine.plan, notes, engine.work, False, ranking.advice)
        for slot in range(places):
            record, place = HEADER + RECORD * slot, ranking.filled + slot
            pick = int(notes[record + PICK])
            ranking.events[place], ranking.ranks[place] = index, slot + 1
            ranking.rows[place], ranking.scores[place] = engine.asked.rows[pick], ranking.expected[pick]
            ranking.chances[place] = notes[record + CHANCE] if is_known else ranking.advice[slot, PROBABILITY]
        ranking.filled += places
