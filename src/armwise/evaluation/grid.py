"""Run the policies × seeds grid on all cores, or on a cluster."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller
from typing import Any, Protocol, TypeVar

from armwise.checks import whole_number
from armwise.data.ahead import ahead
from armwise.evaluation.cluster import current_cluster
from armwise.features.batch import LogBatch
from armwise.policies import Policy, PolicyLike, as_policy

Entrant = TypeVar("Entrant")  # a policy, or whatever else a job runs
Label = TypeVar("Label")
Result = TypeVar("Result")
Progress = Callable[[float], None]
"""Is told the share of the work that is done."""

MAX_RUNS = 10_000


class Reader(Protocol):
    """One policy on one seed, fed a log batch by batch."""

    def read(self, batch: LogBatch) -> object: ...
    def result(self) -> Any: ...


def part_of(progress: Progress | None, start: float, stop: float) -> Progress:
    """The progress of a step that takes the whole work from `start` to `stop`."""
    return lambda share: progress(start + share * (stop - start)) if progress else None


def seeds_from(seed: int, runs: int, most: int = MAX_RUNS) -> range:
    return range(whole_number("seed", seed, 0), seed + whole_number("runs", runs, 1, most))


def distinct_policies(policies: PolicyLike | Sequence[PolicyLike]) -> dict[str, Policy]:
    """Policies by label. Equal text counts once; Python policies of one class are numbered."""
    labelled: dict[str, Policy] = {}
    listed = [policies] if isinstance(policies, PolicyLike) else policies
    for policy in map(as_policy, listed):
        if policy not in labelled.values():
            alike = sum(repr(other) == repr(policy) for other in labelled.values())
            labelled[f"{policy} #{alike + 1}" if alike else repr(policy)] = policy
    if not labelled:
        raise ValueError("name at least one policy")
    return labelled


def run_grid(
    job: Callable[[list[Entrant], int], list[Result]],
    policies: dict[Label, Entrant],
    seeds: Sequence[int],
    workers: int | None,
    progress: Progress | None,
) -> dict[Label, list[Result]]:
    """Each policy's results by seed. A job runs several policies on one seed, so that they share its data."""
    import joblib

    cluster = current_cluster()
    workers = cluster.threads() if cluster else _checked(workers) or int(joblib.cpu_count())
    # Seeds are split by policy only when there are too few of them to keep all workers evenly busy.
    is_even = len(seeds) % workers == 0 or len(seeds) >= 8 * workers
    parts = 1 if is_even else min(len(policies), -(-4 * workers // len(seeds)))
    cells = [(list(policies)[part::parts], seed) for seed in seeds for part in range(parts)]
    arguments = [([policies[label] for label in labels], seed) for labels, seed in cells]
    if cluster:
        finished = cluster.map(job, arguments)
    else:
        parallel = joblib.Parallel(min(workers, len(cells)), prefer="threads", return_as="generator")
        finished = parallel(joblib.delayed(job)(*cell) for cell in arguments)
    results: dict[Label, list[Result]] = {label: [] for label in policies}
    for done, ((labels, _), outcomes) in enumerate(zip(cells, finished, strict=True), 1):
        for label, outcome in zip(labels, outcomes, strict=True):
            results[label].append(outcome)
        if progress:
            progress(done / len(cells))
    return results


def run_pass(
    batches: Callable[[], Iterable[LogBatch]],
    reader_for: Callable[[Entrant, int], Reader],
    policies: dict[Label, Entrant],
    seeds: Sequence[int],
    workers: int | None,
    progress: Progress | None = None,
    events: int | None = None,
) -> dict[Label, list[Any]]:
    """Each policy's readers' results by seed, from one pass over a log of `events` events.

    On a cluster each job makes a pass of its own.
    """
    if current_cluster():
        return run_grid(functools.partial(_pass_alone, batches, reader_for), policies, seeds, workers, progress)
    readers = {label: [reader_for(policy, seed) for seed in seeds] for label, policy in policies.items()}
    everyone, seen = [reader for row in readers.values() for reader in row], 0
    with ThreadPoolExecutor(_checked(workers) or os.cpu_count()) as pool:
        for batch in ahead(iter(batches())):
            for _ in pool.map(methodcaller("read", batch), everyone):
                pass
            seen += batch.size
            if progress and events:
                progress(seen / events)
    return {label: [reader.result() for reader in row] for label, row in readers.items()}


def _pass_alone(
    batches: Callable[[], Iterable[LogBatch]],
    reader_for: Callable[[Entrant, int], Reader],
    policies: list[Entrant],
    seed: int,
) -> list[Any]:
    readers = [reader_for(policy, seed) for policy in policies]
    for batch in batches():
        for reader in readers:
            reader.read(batch)
    return [reader.result() for reader in readers]


def _checked(workers: int | None) -> int | None:
    return None if workers is None else whole_number("workers", workers, 1)
