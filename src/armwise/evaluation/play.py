"""The compiled loop that runs one policy live in a world."""

import math
from collections import deque

import numpy as np

from armwise.bandit import Bandit
from armwise.compiled.arrays import Floats, Floats2, Floats3, Ints, Ints2
from armwise.compiled.calls import reserve
from armwise.compiled.dice import below
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import LANES, highest, prefetch
from armwise.compiled.state import State
from armwise.data.worlds.base import World
from armwise.engine.batches import reading
from armwise.engine.core import Engine, draw, foresee, teach
from armwise.engine.notes import DRAWER, HEADER, PICK, RECORD, notes_size, read_advice
from armwise.engine.slots import NO_SLOT
from armwise.ensembles.base import MEMBER, MEMBER_CHANCES
from armwise.features.batch import WorldBatch, load_event

TOP = 10
# What is summed per bucket of rounds: the policy's reward and its expectation, the expectations of the best
# and of a random choice, and the reciprocal rank (to TOP) of the best candidate.
REWARD, EXPECTED, BEST, RANDOM, RECIPROCAL_RANK, MEASURES = range(6)


class Trace(State):
    """What a policy did in one batch, kept until its rewards are due."""

    batch: WorldBatch
    picks: Ints2
    advice: Floats3
    learned: int


class Player(State):
    engine: Engine
    slot_weights: Floats
    full_feedback: bool
    notes: Floats
    leaders: Floats
    played: int
    bucket: int
    sums: Floats2  # by bucket and measure
    ranks: Ints  # how often the best candidate was ranked 1st to TOPth

    def __init__(self, bandit: Bandit, world: World, bucket: int, *, full_feedback: bool = False) -> None:
        super().__init__(
            engine=bandit.engine,
            slot_weights=world.slot_weights,
            leaders=np.zeros(len(world.slot_weights)),
            full_feedback=full_feedback,
            bucket=bucket,
            sums=np.zeros((-(-world.rounds // bucket), MEASURES)),
            ranks=np.zeros(TOP),
        )
        self._delay = world.delay
        self._waiting: deque[Trace] = deque()

    def play(self, batch: WorldBatch) -> None:
        if self.played + batch.size > len(self.sums) * self.bucket:
            raise ValueError("the world yields more events than its rounds")
        members, slots = len(self.engine.plan.floors), len(self.slot_weights)
        if (batch.pool_spans[:, 1] - batch.pool_spans[:, 0] < slots).any():
            raise ValueError("the world offers fewer candidates than it has slots")
        advice = np.zeros((batch.size, slots, MEMBER_CHANCES + members if members > 1 else 0))
        trace = Trace(batch=batch, picks=np.empty((batch.size, slots), np.int64), advice=advice)
        self._waiting.append(trace)
        start = 0
        while start < batch.size:
            due, early = self._waiting[0], self._delay - self.played
            stop = min(batch.size, start + (early if early > 0 else due.batch.size - due.learned))
            with reading(self.engine, batch, due.batch):
                _play(self, trace, start, stop, due, early <= 0)
            if due.learned == due.batch.size:
                self._waiting.popleft()
            start = stop


@inline
def _earned(batch: WorldBatch, index: int, candidate: int, slot: int) -> float:
    reward = batch.rewards[batch.outcome_starts[index] + candidate]
    return float(reward * batch.noticed[index, slot] if batch.noticed.shape[1] else reward)


@inline
def _prefetch_pool(batch: WorldBatch, index: int) -> None:
    """Start loading the next pool's items, where there are too many to stay in the cache."""
    rows, dense, pool = batch.items.rows, batch.items.dense, batch.pool_rows
    if index < batch.size and len(rows) > 1024 and dense.shape[1] <= 4 * LANES:
        start, stop = batch.pool_spans[index, 0], batch.pool_spans[index, 1]
        for at in range(start, min(stop, start + 64)):
            prefetch(rows, (pool[at], 0))
            for column in range(0, dense.shape[1], LANES):
                prefetch(dense, (pool[at], column))


@kernel
def _tally(player: Player, trace: Trace, index: int) -> None:
    batch, event, weights, leaders = trace.batch, player.engine.asked, player.slot_weights, player.leaders
    start, count = batch.outcome_starts[index], event.count
    expected = batch.expected[start : start + count]
    merits, picks, sums = (
        player.engine.work.first_merits,
        trace.picks[index],
        player.sums[player.played // player.bucket],
    )
    total, leaders[0] = 0.0, highest(expected)
    for candidate in range(count):
        total += expected[candidate]
    if len(leaders) > 1:
        for slot in range(len(leaders)):
            leaders[slot] = -math.inf
        for value in expected:
            for slot in range(len(leaders)):
                leaders[slot], value = max(leaders[slot], value), min(leaders[slot], value)
    rank = 0
    for slot in range(len(picks)):
        value = expected[picks[slot]]
        sums[REWARD] += _earned(batch, index, picks[slot], slot)
        sums[EXPECTED] += weights[slot] * value
        sums[BEST] += weights[slot] * leaders[slot]
        sums[RANDOM] += weights[slot] * total / count
        if rank == 0 and value == leaders[0]:
            rank = slot + 1
        merits[picks[slot]] = math.inf
    if rank == 0:
        merit, ahead, level, best = -math.inf, 0, 0, leaders[0]
        for candidate in range(count):
            if expected[candidate] == best:
                merit = max(merit, merits[candidate])
        for candidate in range(count):
            ahead += merits[candidate] > merit
            level += merits[candidate] == merit
        rank = ahead + 1 + below(event.dice, level)
    if rank <= TOP:
        player.ranks[rank - 1] += 1
        sums[RECIPROCAL_RANK] += 1.0 / rank
    player.played += 1


@kernel
def _play(player: Player, trace: Trace, start: int, stop: int, due: Trace, is_due: bool) -> None:
    """Decide a range of events; after each, learn the next of `due` if its rewards have arrived."""
    engine, slots = player.engine, len(player.slot_weights)
    plan, told = engine.plan, engine.told
    for index in range(start, stop):
        load_event(engine.asked, trace.batch, index)
        reserve(player, "notes", notes_size(len(plan.floors), plan.models, engine.asked.count, slots))
        notes, is_rewarded = player.notes, False
        engine.draws_only = True
        foresee(engine, slots, notes)
        _prefetch_pool(trace.batch, index + 1)
        engine.draws_only = False
        draw(engine, notes)
        for slot in range(slots):
            trace.picks[index, slot] = int(notes[HEADER + RECORD * slot + PICK])
            if len(plan.floors) > 1:
                trace.advice[index, slot, MEMBER] = notes[HEADER + RECORD * slot + DRAWER]
                is_rewarded |= _earned(trace.batch, index, trace.picks[index, slot], slot) != 0.0
        _tally(player, trace, index)
        if is_rewarded and plan.shares_feedback:
            read_advice(plan, notes, engine.work, True, trace.advice[index])
        if not is_due:
            continue
        past = due.learned
        load_event(told, due.batch, past)
        told.has_rewards = player.full_feedback
        if player.full_feedback:
            reserve(told, "rewards", told.count)
            for candidate in range(told.count):
                told.rewards[candidate] = due.batch.rewards[due.batch.outcome_starts[past] + candidate]
        for slot in range(slots):
            pick = due.picks[past, slot]
            reward = _earned(due.batch, past, pick, slot)
            teach(engine, pick, slot if slots > 1 else NO_SLOT, reward, due.advice[past, slot], told.rows[pick])
        due.learned += 1
