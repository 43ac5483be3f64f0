"""`auto` against a grid of `linucb` settings, on six actions and simulated 384-dimensional embeddings."""

import armwise
from benchmarks.reward_worlds import embeddings

GRID = [f"linucb(alpha={alpha}, ridge={ridge})" for alpha in (0.1, 0.2, 0.4) for ridge in (0.03, 0.1, 0.3)]


def main():
    print(armwise.simulate(embeddings(seed=7), ["auto", *GRID], runs=2))
