"""HyperTSFB's cost per event, against one epsilon_greedy and against Vowpal Wabbit driven from Python."""

import bisect
import itertools
import random

import vowpalwabbit

import armwise
from armwise.data.worlds import Recorded
from armwise.papers.hypertsfb.stand_ins import AdsStandIn, NewsStandIn
from benchmarks import vw
from benchmarks.measuring import race, show

ROUNDS, PLAIN_ROUNDS, ADF_ROUNDS = 200_000, 30_000, 2_000


def play_plain(events):
    """VW's quickest mode: one line an event. It knows actions only by place, which flatters it where pools change."""
    actions, generator = len(events[0][1]), random.Random(0)
    workspace = vowpalwabbit.Workspace(f"--cb_explore {actions} --epsilon 0.05 -b 22 --quiet")
    for line, rewards in events:
        chances = workspace.predict(line)
        pick = min(bisect.bisect(list(itertools.accumulate(chances)), generator.random()), actions - 1)
        workspace.learn(f"{pick + 1}:{-rewards[pick]}:{chances[pick]} {line}")
    workspace.finish()


def measure(kind):
    world, texts = Recorded(kind(ROUNDS)), vw.as_text(kind(PLAIN_ROUNDS), 0)
    plain = [(lines[0].removeprefix("shared "), rewards.tolist()) for lines, rewards, *_ in texts]
    contenders = {
        "epsilon_greedy": (ROUNDS, lambda: armwise.simulate(world, "epsilon_greedy", runs=1, workers=1)),
        "hypertsfb": (ROUNDS, lambda: armwise.simulate(world, "hypertsfb", runs=1, workers=1)),
        "VW cb_explore": (PLAIN_ROUNDS, lambda: play_plain(plain)),
        "VW cb_explore_adf": (ADF_ROUNDS, lambda: vw.play(world, texts[:ADF_ROUNDS], "--epsilon 0.05", 0)),
    }
    seconds = race({name: run for name, (_, run) in contenders.items()}, repeats=2)
    cost = {name: 1e6 * seconds[name] / rounds for name, (rounds, _) in contenders.items()}
    return (
        {"world": f"{world.name} (simulated)"}
        | {name: f"{value:.1f}" for name, value in cost.items()}
        | {"× epsilon_greedy (at most 15)": f"{cost['hypertsfb'] / cost['epsilon_greedy']:.1f}"}
    )


def main():
    show("Microseconds an event, on one thread", [measure(kind) for kind in (NewsStandIn, AdsStandIn)])
