"""The Replayer (Li et al. 2011): a policy sees only the logged events in which it picks what was shown."""

import numpy as np

from armwise.bandit import Bandit
from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.calls import reserve
from armwise.compiled.dice import Dice, scramble, uniform
from armwise.compiled.kernel import kernel
from armwise.engine.core import draw
from armwise.engine.notes import DRAWER, HEADER, PICK, RECORD, read_advice
from armwise.ensembles.base import MEMBER, MEMBER_CHANCES
from armwise.evaluation.backlog import Trail, Walker, catch_up, logged_chance, look_at
from armwise.features.batch import LogBatch
from armwise.features.keys import key_of

# What is summed per bucket of logged events: the accepted ones, and their reward.
ACCEPTED, EARNED, MEASURES = range(3)


class Replayer(Walker):
    """Replays a log to one bandit, which it trains. Any number of them can be handed the same batches.

    Actions that the logger favoured are thinned by rejection sampling, so that the bandit meets what it would
    have met live. `rarest` is the log's least `probability × candidates`, which is 1 for a uniform log. An event
    rarer than that is kept, and weighs more.
    """

    rarest: float
    bucket: int
    tallies: Floats2
    dice: Dice
    stream: int
    slate_advice: Floats2

    def __init__(self, bandit: Bandit, bucket: int, rarest: float = 1.0, *, slates: bool = False) -> None:
        members = len(bandit.engine.plan.floors)
        super().__init__(
            bandit,
            slates=slates,
            rarest=rarest,
            bucket=bucket,
            tallies=np.zeros((0, MEASURES)),
            dice=Dice(position=key_of(f"thinning/{bandit.seed}")),
            stream=bandit.engine.stream,
            slate_advice=np.zeros((0, MEMBER_CHANCES + members if members > 1 else 0)),
        )

    def read(self, batch: LogBatch) -> Floats:
        """Replay the log's next batch. Returns each event's importance weight, which is 0 unless it was accepted."""
        return self.walk(batch, _replay, self.slate_advice.shape[1])

    def result(self) -> Floats2:
        """The sums so far, by bucket and measure."""
        self.grow("tallies", buckets := -(-self.seen // self.bucket))
        return self.tallies[:buckets].copy()


@kernel
def _accept(replayer: Replayer, trail: Trail, index: int, slot: int, weight: float) -> None:
    engine, notes, reward = replayer.engine, replayer.notes, trail.batch.rewards[index]
    trail.weights[index], trail.lessons[index] = weight, 1
    if len(engine.plan.floors) > 1:
        trail.advice[index, MEMBER] = notes[HEADER + RECORD * slot + DRAWER]
        if reward != 0.0 and engine.plan.shares_feedback:
            reserve(replayer, "slate_advice", slot + 1)
            read_advice(engine.plan, notes, engine.work, True, replayer.slate_advice)
            for entry in range(trail.advice.shape[1]):
                trail.advice[index, entry] = replayer.slate_advice[slot, entry]
    bucket = replayer.seen // replayer.bucket
    reserve(replayer, "tallies", bucket + 1)
    replayer.tallies[bucket, ACCEPTED] += 1.0
    replayer.tallies[bucket, EARNED] += reward


@kernel
def _replay(replayer: Replayer, trail: Trail, due: Trail) -> None:
    engine, batch = replayer.engine, trail.batch
    while catch_up(replayer, due) and trail.met < batch.size:
        index = trail.met
        chance = logged_chance(batch, index)
        kept = min(replayer.rarest / (chance * (batch.pool_spans[index, 1] - batch.pool_spans[index, 0])), 1.0)
        if uniform(replayer.dice) < kept:
            # A rejected event takes no turn, so that schedules run as they would live. The dice move on anyway.
            engine.stream = scramble(replayer.stream ^ replayer.seen)
            engine.draws_only = True
            slot = look_at(replayer, batch, index)
            engine.draws_only = False
            draw(engine, replayer.notes)
            if replayer.notes[HEADER + RECORD * slot + PICK] == batch.shown[index]:
                _accept(replayer, trail, index, slot, 1.0 / (chance * kept))
            else:
                engine.turn -= 1
        trail.met += 1
        replayer.seen += 1
