"""Drive Vowpal Wabbit from Python on the same draws as `simulate`."""

import re
from collections import deque

import numpy as np
import vowpalwabbit

from armwise.features.encoder import Features
from armwise.features.items import copy_features
from armwise.features.keys import KIND_BITS, NOBODY, TAG


def modes(least_cost, most_cost):
    return {
        "epsilon 0.05": "--epsilon 0.05",
        "squarecb 10": "--squarecb --gamma_scale 10",
        "squarecb 1000": "--squarecb --gamma_scale 1000",
        "bag 4": "--bag 4",
        "cover 3": "--cover 3",
        "regcbopt": f"--regcbopt --cb_min_cost {least_cost} --cb_max_cost {most_cost}",
    }


def _spelled(keys, values):
    return " ".join(
        f"f{key:x}" if key & KIND_BITS == TAG else f"f{key:x}:{value:.6g}"
        for key, value in zip(keys.tolist(), values.tolist(), strict=True)
        if value
    )


def as_text(world, seed):
    """Each event's lines in cb_adf format, with its rewards, their expectations and the slots looked at."""
    events, described, features = [], {}, Features()
    for batch in world.batches(seed):
        for index in range(batch.size):
            context, rows = (
                slice(*batch.context_spans[index]),
                batch.pool_rows[slice(*batch.pool_spans[index])].tolist(),
            )
            for row in set(rows) - described.keys():
                features.count = 0
                copy_features(batch.items, row, features)
                listed = _spelled(features.keys[: features.count], features.values[: features.count])
                described[row] = f"|a a{row}" + (f" |i {listed}" if listed else "")
            user = "" if batch.users[index] == NOBODY else f" |u u{batch.users[index]}"
            shared = f"shared |c {_spelled(batch.context_keys[context], batch.context_values[context])}{user}"
            outcomes = slice(batch.outcome_starts[index], batch.outcome_starts[index] + len(rows))
            noticed = batch.noticed[index] if batch.noticed.size else (1.0,)
            events.append(
                ([shared, *map(described.get, rows)], batch.rewards[outcomes], batch.expected[outcomes], noticed)
            )
    return events


def play(world, events, mode, seed):
    """Total reward and regret. A slate is drawn from one prediction, and each slot is learned as an event."""
    pairs = "-q ca -q ci" + (" -q ua -q ui" if re.search(r"\|u ", events[0][0][0]) else "")
    workspace = vowpalwabbit.Workspace(f"--cb_explore_adf {pairs} {mode} -b 22 --quiet --random_seed {seed}")
    generator, waiting, earned, regret = np.random.default_rng(seed), deque(), 0.0, 0.0
    for lines, rewards, expected, noticed in events:
        chances, lessons = np.array(workspace.predict(lines)) + 1e-9, []
        for weight, best, seen in zip(world.slot_weights, np.sort(expected)[::-1], noticed, strict=False):
            chances /= chances.sum()
            pick = min(int(chances.cumsum().searchsorted(generator.random())), len(chances) - 1)
            reward, labelled = rewards[pick] * seen, list(lines)
            labelled[pick + 1] = f"0:{-reward}:{chances[pick]} {lines[pick + 1]}"
            lessons.append(labelled)
            earned, regret, chances[pick] = earned + reward, regret + weight * (best - expected[pick]), 0
        waiting.append(lessons)
        for labelled in waiting.popleft() if len(waiting) > world.delay else ():
            workspace.learn(labelled)
    workspace.finish()
    return earned, regret
