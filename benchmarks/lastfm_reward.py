"""Hits on LastFM, with both kinds of negatives."""

import armwise
from benchmarks.measuring import DATA

POLICIES = ["auto", *(f"linucb(alpha=0.3, ridge=0.3, scope={scope})" for scope in ("user", "global", "cluster"))]


def main():
    for negatives in ("uniform", "popular"):
        world = armwise.worlds.lastfm(DATA / "hetrec2011-lastfm-2k", negatives=negatives)
        print(f"Negatives: {negatives}\n{armwise.simulate(world, POLICIES, runs=3)}")
