"""`auto` against Vowpal Wabbit's fastest mode, and against a bare NumPy product and sort."""

import numpy as np
import vowpalwabbit

import armwise
from benchmarks.measuring import race, show
from benchmarks.speed_worlds import sparse_contexts

ROUNDS = 50_000


def against_vw(actions, features, active):
    contexts, world = sparse_contexts(actions, features, active, ROUNDS)
    rewards, ids = world.rewards.tolist(), [f"a{action}" for action in range(actions)]
    by_id = [dict(zip(ids, row, strict=True)) for row in rewards]
    texts = ["| " + " ".join(context) for context in contexts]

    def vw():
        workspace = vowpalwabbit.Workspace(f"--cb_explore {actions} --quiet")
        for text, row in zip(texts, rewards, strict=True):
            chances = workspace.predict(text)
            pick = chances.index(max(chances))
            workspace.learn(f"{pick + 1}:{-row[pick]}:{chances[pick]} {text}")

    def single_calls():
        bandit = armwise.Bandit(seed=0)
        for context, row in zip(contexts, by_id, strict=True):
            decision = bandit.choose(ids, context)
            bandit.learn(decision, row[decision.action])

    seconds = race(
        {"VW": vw, "choose + learn": single_calls, "simulate": lambda: armwise.simulate(world, "auto", runs=1)}
    )
    return [
        {
            "shape": f"{actions} actions, {active} of {features:,} features",
            "contender": name,
            "events/s": f"{ROUNDS / taken:,.0f}",
            "× VW": f"{seconds['VW'] / taken:.2f}",
        }
        for name, taken in seconds.items()
    ]


def top_ten(calls=500):
    generator, bandit = np.random.default_rng(0), armwise.Bandit(seed=0)
    items, taste = generator.normal(size=(10_000, 32)), generator.normal(size=32)
    bandit.set_items(items)
    for user in range(1000):
        page = bandit.choose(user=user % 50, k=10)
        bandit.learn(page, {item: items[item] @ taste > 10 * generator.normal() + 10 for item in page.actions})
    seconds = race(
        {
            "NumPy": lambda: [np.argsort(items @ taste)[-10:] for _ in range(calls)],
            "choose(k=10)": lambda: [bandit.choose(user=call % 50, k=10).actions for call in range(calls)],
        }
    )
    return [
        {
            "contender": name,
            "µs a call": f"{taken / calls * 1e6:.0f}",
            "cost × NumPy": f"{taken / seconds['NumPy']:.2f}",
        }
        for name, taken in seconds.items()
    ]


def main():
    show("auto (simulated events)", against_vw(40, 136, 20) + against_vw(50, 1_000_000, 10))
    show("The top 10 of 10,000 stored items with 32 features", top_ten())
