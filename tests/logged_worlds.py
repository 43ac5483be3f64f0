"""Simulated logs with a known truth, held in memory."""

import numpy as np

from armwise.data.logs.base import Log
from armwise.features.batch import LogBatch
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_records
from armwise.features.items import Items

ACTIONS = "abcdefghij"


class MemoryLog(Log):
    """Events given as columns. `segments` are the context; `shown` counts from action a."""

    name = "memory"
    is_simulated = True

    def __init__(self, shown, rewards, probabilities=None, *, actions=4, segments=None, size=4096, **columns):
        self.columns = {"shown": shown, "rewards": rewards, "probabilities": probabilities} | columns
        self.columns = {name: np.asarray(values) for name, values in self.columns.items() if values is not None}
        self.events, self.size, self.actions = len(shown), size, actions
        self.segments = np.zeros(self.events, int) if segments is None else segments
        self.has_probabilities, self.has_users = probabilities is not None, "users" in self.columns
        self.slots = int(self.columns["slots"].max()) + 1 if "slots" in self.columns else 1

    def batches(self):
        encoder = Encoder()
        items = Items.of(dict.fromkeys(ACTIONS[: self.actions]), encoder)
        spans, keys, values = encode_records([{"segment": name} for name in "mnop"], encoder)
        for start in range(0, self.events, self.size):
            segments = self.segments[start : start + self.size]
            yield LogBatch(
                len(segments),
                items=items,
                names=encoder.names,
                context_spans=spans[segments],
                context_keys=keys,
                context_values=values,
                **{name: column[start : start + self.size] for name, column in self.columns.items()},
            )


# By segment and action: segment m likes a, and n likes b.
CLICKS = np.array([[0.5, 0.1, 0.2, 0.1], [0.1, 0.5, 0.2, 0.1]])


def segment_log(events, logger=(0.25,) * 4, *, clicks=CLICKS, seed=0, hide_probabilities=False, **options):
    """Two segments and four actions. `logger` gives the actions' chances, for both segments or for each."""
    generator = np.random.default_rng(seed)
    segments = generator.integers(2, size=events)
    chances = np.broadcast_to(logger, clicks.shape)[segments]
    shown = (generator.random((events, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    rewards = generator.random(events) < clicks[segments, shown]
    probabilities = None if hide_probabilities else chances[np.arange(events), shown]
    return MemoryLog(shown, rewards, probabilities, segments=segments, **options)
