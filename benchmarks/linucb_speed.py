"""Per-user LinUCB on 25 candidates × 25 features with 1,892 users, against NumPy and Vowpal Wabbit."""

import numpy as np
import vowpalwabbit

import armwise
from benchmarks.measuring import race, show
from benchmarks.speed_worlds import item_pools

POLICY, ROUNDS, VW_ROUNDS = "linucb(alpha=0.3, ridge=0.3, scope=user)", 71_064, 3_000


def main():
    vectors, pools, users, world = item_pools(ROUNDS)
    events = list(zip(vectors[pools], users, world.rewards.tolist(), strict=True))

    def numpy_loop():
        inverses, moments = [np.eye(25) / 0.3 for _ in range(1892)], [np.zeros(25) for _ in range(1892)]
        for x, user, rewards in events:
            inverse = inverses[user]
            xp = x @ inverse
            pick = (xp @ moments[user] + 0.3 * np.sqrt(np.einsum("ij,ij->i", xp, x))).argmax()
            gain = xp[pick]
            inverse -= gain[:, None] * (gain / (1 + gain @ x[pick]))
            if rewards[pick]:
                moments[user] += rewards[pick] * x[pick]

    def single_calls():
        bandit = armwise.Bandit(POLICY, seed=0)
        for x, user, rewards in events:
            decision = bandit.choose(x, user=user)
            bandit.learn(decision, rewards[decision.action])

    lines = ["|i " + " ".join(f"{column}:{value:.4f}" for column, value in enumerate(row)) for row in vectors]
    texts = [[f"shared |u u{user}", *(lines[item] for item in pool)] for user, pool in zip(users, pools, strict=True)]

    def vw():
        workspace = vowpalwabbit.Workspace("--cb_explore_adf -q ui --quiet")
        for text, (_, _, rewards) in zip(texts[:VW_ROUNDS], events, strict=False):
            chances = workspace.predict(text)
            pick, labelled = chances.index(max(chances)), list(text)
            labelled[pick + 1] = f"0:{-rewards[pick]}:{chances[pick]} {text[pick + 1]}"
            workspace.learn(labelled)

    seconds = race(
        {
            "NumPy loop": numpy_loop,
            "Vowpal Wabbit": vw,
            "choose + learn": single_calls,
            "simulate": lambda: armwise.simulate(world, POLICY, runs=1, workers=1),
            "simulate, 8 seeds, 1 core": lambda: armwise.simulate(world, POLICY, runs=8, workers=1),
            "simulate, 8 seeds, 2 cores": lambda: armwise.simulate(world, POLICY, runs=8, workers=2),
        }
    )
    rates = {
        name: (VW_ROUNDS if name == "Vowpal Wabbit" else ROUNDS * (8 if "seeds" in name else 1)) / taken
        for name, taken in seconds.items()
    }
    rows = [
        {
            "contender": name,
            "events/s": f"{rate:,.0f}",
            "× NumPy": f"{rate / rates['NumPy loop']:.2f}",
            "× VW": f"{rate / rates['Vowpal Wabbit']:.1f}",
        }
        for name, rate in rates.items()
    ]
    show("Per-user LinUCB (simulated events)", rows)
    print(f"Two cores against one: {rates['simulate, 8 seeds, 2 cores'] / rates['simulate, 8 seeds, 1 core']:.2f}×")
