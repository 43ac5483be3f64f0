"""`armwise.evaluate`: what policies would have earned on a log."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import numpy as np

from armwise.bandit import Bandit
from armwise.checks import whole_number
from armwise.data.graphs import Friends, friend_keys
from armwise.data.known_fields import Known
from armwise.data.logs.base import Log
from armwise.data.logs.opening import LogOptions, open_log
from armwise.evaluation.assumptions import assumptions
from armwise.evaluation.cluster import on_cluster
from armwise.evaluation.entrants import (
    Contender,
    Entrants,
    has_learned_log,
    labelled,
    obstacle,
    policy_of,
    require_one_reading,
    trained_among,
)
from armwise.evaluation.estimators import Estimator
from armwise.evaluation.findings import Finding, leading_estimator
from armwise.evaluation.grid import Progress, part_of, run_pass, seeds_from
from armwise.evaluation.log_comparison import LogComparison
from armwise.evaluation.opening_pool import OpeningPool
from armwise.evaluation.passes import Passes
from armwise.evaluation.propensities import Source, batches_with_probabilities
from armwise.evaluation.survey import Survey
from armwise.evaluation.trial import Terms, Trial
from armwise.features.batch import LogBatch
from armwise.features.encoder import Encoder
from armwise.policies import Policy

MAX_TRIALS = 2_000  # policies × runs; they all stay in memory for the one pass
MAX_CURVE_POINTS = 10_000
_CURVE_POINTS = 50
_SURVEY_SHARE = 0.2  # of the progress bar


def evaluate(
    log: Any,
    policies: Contender | Sequence[Contender] = ("auto", "random"),
    *,
    probabilities: Source = "logged",
    estimator: Estimator | None = None,
    slates: bool = False,
    keep_learning: bool = False,
    graph: Any = None,
    runs: int = 1,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    bucket: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> LogComparison:
    """Estimate what each policy would have earned in place of the one that made a log.

    Args:
        log: A file, folder or glob, or a pandas or Polars frame.
        policies: Policy text or objects, which start from nothing; or trained ones, as a `Bandit` or a model's file.
        probabilities: For a log that recorded none: `"uniform"` declares it so, and `"estimated"` models the logger.
        estimator: Use only this one of `replay`, `ips`, `snips` and `dr`; by default all, led by the best supported.
        slates: Rows at positions 1, 2, … share a page, on which a policy cannot repeat an item. Rows that share an
            event's key do so anyway.
        keep_learning: Copies of the trained policies learn each event after it is scored, instead of staying frozen.
        graph: Pairs of befriended users, for policies that use them.
        runs: How many seeds, counted up from `seed`. With more than one, intervals include the policy's own luck.
        workers: Threads; all cores by default. Results do not depend on it.
        cluster: The address of a Dask scheduler to run on, with the same results.
        bucket: Events per point of the curves; a fiftieth of the log by default.
        reading: How to read the log, as for `Bandit.fit`: `action="sku"`, `ignore=["dwell"]` and so on.
    """
    entrants = labelled(policies)
    seeds = seeds_from(seed, runs, MAX_TRIALS // len(entrants))
    friends = None if graph is None else Friends(friend_keys(graph))
    _check_request(entrants, probabilities, estimator, friends)
    opened = _opened(log, entrants, reading)
    _check_probabilities(opened, probabilities)
    passes = Passes(functools.partial(batches_with_probabilities, opened, probabilities))
    pool = OpeningPool.of(opened, passes) if probabilities == "logged" else None
    batches = functools.partial(pool.batches, passes) if pool else passes
    with on_cluster(cluster):
        survey = _surveyed(opened, batches(), part_of(progress, 0, _SURVEY_SHARE))
        _check_log(opened, survey, entrants)
        bucket = math.ceil(survey.events / _CURVE_POINTS) if bucket is None else bucket
        terms = Terms(
            events=survey.events,
            bucket=whole_number("bucket", bucket, math.ceil(survey.events / MAX_CURVE_POINTS)),
            rarest=survey.rarest,
            stakes=survey.stakes,
            by_user=survey.has_many_users,
            estimators=(estimator,) if estimator else get_args(Estimator),
            slates=(slates or opened.has_pages) and not opened.has_shrinking_pools,
            keep_learning=keep_learning,
            friends=friends,
        )
        entries = {
            (label, method): (entrant, method)
            for label, entrant in entrants.items()
            for method in terms.methods_for(entrant)
        }
        trial_for, rest = functools.partial(Trial, terms), part_of(progress, _SURVEY_SHARE, 1)
        outcomes = run_pass(batches, trial_for, entries, seeds, workers, rest, survey.events)
    findings = [
        Finding.of(
            label,
            name,
            [outcome.tally for outcome in by_seed],
            curve,
            terms.stakes,
            len(entrants),
            obstacle(entrants[label], survey),
        )
        for (label, method), by_seed in outcomes.items()
        for name, curve in zip(method, np.mean([one.points for one in by_seed], 0).transpose(1, 2, 0), strict=True)
    ]
    leader, notes = leading_estimator(findings, survey), list(assumptions(opened, pool, survey, terms, entrants))
    trained = trained_among(entrants)
    frozen = set() if keep_learning else set(trained)
    flattered = [label for label, bandit in trained.items() if has_learned_log(bandit, survey)]
    return LogComparison(opened, survey, terms.bucket, probabilities, findings, leader, notes, frozen, flattered)


def _opened(log: Any, entrants: Entrants, reading: dict[str, Any]) -> Log:
    """Trained bandits must meet features as they learned them, and bring the items that they stored."""
    require_one_reading(trained_among(entrants))
    trained = trained_among(entrants).values()
    encoder = Encoder([name for bandit in trained for name in bandit.engine.encoder.categorical_names])
    for bandit in trained:
        encoder.names.merge(bandit.engine.encoder.names)
        encoder.left_out += bandit.engine.encoder.left_out
    items = {action: features for bandit in trained for action, features in bandit.items.items()}
    return open_log(log, LogOptions.of(reading), Known(encoder, items))


def _surveyed(log: Log, batches: Iterator[LogBatch], progress: Progress) -> Survey:
    survey = Survey()
    for batch in batches:
        survey.add(batch)
        progress(survey.events / log.events if log.events else log.progress.share)
    return survey


def _check_request(entrants: Entrants, probabilities: str, estimator: str | None, friends: Friends | None) -> None:
    if probabilities not in get_args(Source):
        raise ValueError(f"probabilities must be logged, uniform or estimated, not {probabilities!r:.60}")
    if estimator not in (None, *get_args(Estimator)):
        raise ValueError(f"estimator must be replay, ips, snips or dr, not {estimator!r:.60}")
    for label, entrant in entrants.items():
        if isinstance(entrant, Bandit) and estimator == "replay":
            raise ValueError(f"replay starts a policy from nothing, and {label} has learned already: use snips or dr")
        if isinstance(entrant, Policy) and entrant.needs_graph and friends is None:
            raise ValueError(f"{label} needs to know who is friends with whom: give a graph (--graph FILE)")


def _check_probabilities(log: Log, probabilities: Source) -> None:
    if probabilities == "logged" and not log.has_probabilities:
        raise ValueError(
            f"{log.name} does not say how likely each shown action was. If they were drawn uniformly, declare it "
            "(--uniform, or probabilities='uniform'); or have the probabilities estimated "
            "(--estimate-probabilities, or probabilities='estimated')"
        )


def _check_log(log: Log, survey: Survey, entrants: Entrants) -> None:
    if not survey.events:
        raise ValueError(f"{log.name} holds no events")
    for label, entrant in entrants.items():
        if policy_of(entrant).clicks_only and not survey.has_clicks:
            raise ValueError(f"{label} learns clicks only, and {log.name} has other rewards: use the policy auto")
