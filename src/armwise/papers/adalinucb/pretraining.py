"""Table 3: pre-training on the log of the system that ran before."""

import functools

import numpy as np
import polars as pl

from armwise.bandit import Bandit
from armwise.data.worlds.tagging import TaggingWorld
from armwise.evaluation.grid import Progress, distinct_policies, run_grid
from armwise.evaluation.intervals import over_seeds
from armwise.evaluation.play import Player
from armwise.evaluation.world_comparison import Run
from armwise.features.batch import LogBatch, WorldBatch
from armwise.papers.adalinucb.findings import Findings, gain, judged, percent
from armwise.papers.adalinucb.published import PRETRAINING_ROUNDS, PRETRAINING_VISITS, TEST_VISITS, printed_gain
from armwise.papers.adalinucb.study import Study, adalinucb, hits_of, linucb, mrr_of
from armwise.policies import Policy
from armwise.report.page import Section

_ROUNDS = (0, 1, PRETRAINING_ROUNDS)


def pretrain(study: Study, progress: Progress) -> Findings:
    tested = min(TEST_VISITS, study.world.rounds // 2)
    logged = min(PRETRAINING_VISITS, study.world.rounds - tested)
    job = functools.partial(_run, study.world, logged, tested)
    policies = distinct_policies(adalinucb("bandit").policy)
    (by_seed,) = run_grid(job, policies, study.seeds, study.workers, progress).values()
    by_rounds = [list(runs) for runs in zip(*by_seed, strict=True)]
    measures = {
        "reward": ([hits_of(runs) for runs in by_rounds], study.published.pretraining_hits, ",.0f"),
        "MRR": ([mrr_of(runs, tested) for runs in by_rounds], study.published.pretraining_mrr, ".3f"),
    }
    rows, shown = [], []
    for name, (values, printed, form) in measures.items():
        cells = []
        for depth, (without, with_it) in enumerate(printed):
            cold, once, warm = (by_run[:, depth] for by_run in values)
            rows.append(
                {"measure": name, "K": depth + 1, "without": cold.mean(), "one_round": once.mean(), "with": warm.mean()}
                | gain(warm, cold).columns("gain_percent")
                | {"paper_without": float(without), "paper_with": float(with_it)}
                | {"paper_gain_percent": printed_gain(without, with_it)}
            )
            cells.append(
                {
                    f"{name}, top K": str(depth + 1),
                    "without": over_seeds(cold).text(form),
                    "1 round": over_seeds(once).text(form),
                    f"{PRETRAINING_ROUNDS} rounds": over_seeds(warm).text(form),
                    "gain": percent(gain(warm, cold)),
                    "paper: without": format(without, form),
                    "paper: with": format(with_it, form),
                    "paper: gain": percent(printed_gain(without, with_it)),
                }
            )
        shown.append(pl.DataFrame(cells))
    text = (
        f"LinUCB serves the first {logged:,} visits. AdaLinUCB is fitted to that log, which holds only what was "
        f"shown, and then serves the next {tested:,} with bandit feedback. Rounds after the first repeat only the "
        f"filter's step. The paper states {PRETRAINING_VISITS:,} and {TEST_VISITS:,} visits, more than LastFM has, "
        "and does not say where its log came from; its columns are not directly comparable."
    )
    cold, once, warm = (by_run[:, 0] for by_run in measures["reward"][0])
    without, with_it = study.published.pretraining_hits[0]
    claims = [
        judged("Pre-training helps", gain(warm, cold), printed_gain(without, with_it)),
        judged(f"{PRETRAINING_ROUNDS} rounds of it beat one", gain(warm, once)),
    ]
    return Findings([Section("Table 3: pre-training", text, shown)], {"table3_pretraining": pl.DataFrame(rows)}, claims)


def _run(world: TaggingWorld, logged: int, tested: int, policies: list[Policy], seed: int) -> list[list[Run]]:
    past, future = world.visits(seed, [(0, logged), (logged, logged + tested)])
    log, runs = _log_of(Bandit(linucb().policy, seed=seed), past), []
    for rounds in _ROUNDS:
        bandit = Bandit(policies[0], seed=seed)
        for done in range(rounds):
            bandit.learn_batch(log, again=done > 0)
        player = Player(bandit, world, world.rounds)
        player.play(future)
        runs.append(Run(seed, player.sums, player.ranks, None))
    return [runs]


def _log_of(logger: Bandit, visits: WorldBatch) -> LogBatch:
    """What a bandit shows and earns when it serves these visits."""
    features, shown = np.ascontiguousarray(visits.items.dense[:, : visits.items.width]), []
    for user, (start, stop), outcomes in zip(visits.users, visits.pool_spans, visits.outcome_starts, strict=True):
        decision = logger.choose(features[visits.pool_rows[start:stop]], user=int(user))
        shown.append(int(decision.action))
        logger.learn(decision, float(visits.rewards[outcomes + shown[-1]]))
    same = {name: getattr(visits, name) for name in ("users", "pool_spans", "pool_rows", "items", "names")}
    return LogBatch(visits.size, shown=shown, rewards=visits.rewards[visits.outcome_starts + shown], **same)
