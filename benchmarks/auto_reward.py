"""`auto` against Vowpal Wabbit's best mode in hindsight, on the same draws. It takes about 15 minutes."""

import joblib
import numpy as np

import armwise
from benchmarks import vw
from benchmarks.measuring import show
from benchmarks.reward_worlds import HELD_OUT, SITES, TABLES

SEED = 0  # defaults were chosen on seeds from 100


def compare(name, make):
    world = make()
    (ours,) = armwise.simulate(world, "auto", runs=1, seed=SEED).runs["auto"]
    events = vw.as_text(world, SEED)
    rewards = np.concatenate([event[1] for event in events])
    results = {
        label: vw.play(world, events, mode, SEED) for label, mode in vw.modes(-rewards.max(), -rewards.min()).items()
    }
    best = max(results, key=lambda label: results[label][0])
    return {
        "world": name,
        "rounds": f"{world.rounds:,}",
        "auto": f"{ours.reward:,.0f}",
        "VW's best": f"{results[best][0]:,.0f}",
        "its mode": best,
        "regret ratio": round(ours.regret / min(regret for _, regret in results.values()), 3),
    }


def main():
    for title, worlds in (("Worlds used in tuning", TABLES | SITES), ("Worlds kept out of tuning", HELD_OUT)):
        rows = joblib.Parallel(-1)(joblib.delayed(compare)(name, make) for name, make in worlds.items())
        show(f"{title}: total reward", rows)
        print(
            f"Geometric mean of the regret ratios: {np.exp(np.mean(np.log([row['regret ratio'] for row in rows]))):.3f}"
        )
