"""`armwise.simulate`: run policies live in a world."""

import functools
from collections.abc import Sequence
from typing import Literal

from armwise.bandit import Bandit
from armwise.checks import whole_number
from armwise.data.worlds.base import World
from armwise.data.worlds.news import NewsSite
from armwise.evaluation.cluster import on_cluster
from armwise.evaluation.grid import Progress, distinct_policies, run_grid, seeds_from
from armwise.evaluation.play import Player
from armwise.evaluation.world_comparison import Run, WorldComparison
from armwise.policies import Policy, PolicyLike

_CURVE_POINTS = 100


def simulate(
    world: World | Literal["news"],
    policies: PolicyLike | Sequence[PolicyLike] = ("auto", "random"),
    *,
    runs: int = 10,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    bucket: int | None = None,
    feedback: Literal["bandit", "full"] = "bandit",
    keep_bandits: bool = False,
    progress: Progress | None = None,
) -> WorldComparison:
    """Run every policy on the same draws of a world, once per seed.

    Args:
        world: One from `armwise.worlds`, or `"news"` for the simulated news site.
        policies: Policy text or objects.
        runs: How many seeds, counted up from `seed`.
        workers: Threads; all cores by default. Results do not depend on it.
        cluster: The address of a Dask scheduler to run on, with the same results.
        bucket: Rounds per point of the curves; a hundredth of the world by default.
        feedback: `"full"` also reveals what unshown candidates would have earned, to policies that can use it.
        keep_bandits: Keep each run's trained `Bandit` in the result.
    """
    world = NewsSite() if world == "news" else world
    if not isinstance(world, World):
        raise ValueError(f"world must be one from armwise.worlds, or 'news', not {world!r:.60}")
    if feedback not in ("bandit", "full"):
        raise ValueError(f"feedback must be bandit or full, not {feedback!r}")
    labelled = distinct_policies(policies)
    for label, policy in labelled.items():
        if policy.clicks_only and not world.has_clicks:
            raise ValueError(f"{label} learns clicks only, and this world has other rewards: use the policy auto")
        if policy.needs_graph and world.friends is None:
            raise ValueError(f"{label} needs a friend graph, and this world has none")
    seeds = seeds_from(seed, runs)
    bucket = -(-world.rounds // _CURVE_POINTS) if bucket is None else whole_number("bucket", bucket, 1)
    job = functools.partial(_run, world, bucket, feedback == "full", keep_bandits)
    with on_cluster(cluster):
        return WorldComparison(world, run_grid(job, labelled, seeds, workers, progress), bucket, feedback)


def _run(world: World, bucket: int, full_feedback: bool, keep: bool, policies: list[Policy], seed: int) -> list[Run]:
    bandits = [Bandit(policy, seed=seed, graph=world.friends if policy.needs_graph else None) for policy in policies]
    players = [Player(bandit, world, bucket, full_feedback=full_feedback) for bandit in bandits]
    for batch in world.batches(seed):
        for player in players:
            player.play(batch)
            if keep:
                player.engine.encoder.names.merge(batch.names)
    return [
        Run(seed, player.sums, player.ranks, bandit if keep else None)
        for player, bandit in zip(players, bandits, strict=True)
    ]
