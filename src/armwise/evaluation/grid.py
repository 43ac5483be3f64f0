"""Run the policies × seeds grid on all cores."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import joblib

from armwise.checks import whole_number
from armwise.policies import Policy, PolicyLike, as_policy

Result = TypeVar("Result")
Progress = Callable[[float], None]
"""Is told the share of the work that is done."""

MAX_RUNS = 10_000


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
    job: Callable[[list[Policy], int], list[Result]],
    policies: dict[str, Policy],
    seeds: Sequence[int],
    workers: int | None,
    progress: Progress | None,
) -> dict[str, list[Result]]:
    """Each policy's results by seed. A job runs several policies on one seed, so that they share its data."""
    workers = joblib.cpu_count() if workers is None else whole_number("workers", workers, 1)
    # Seeds are split by policy only when there are too few of them to keep all workers evenly busy.
    is_even = len(seeds) % workers == 0 or len(seeds) >= 8 * workers
    parts = 1 if is_even else min(len(policies), -(-4 * workers // len(seeds)))
    cells = [(list(policies)[part::parts], seed) for seed in seeds for part in range(parts)]
    calls = (joblib.delayed(job)([policies[label] for label in labels], seed) for labels, seed in cells)
    finished = joblib.Parallel(min(workers, len(cells)), prefer="threads", return_as="generator")(calls)
    results: dict[str, list[Result]] = {label: [] for label in policies}
    for done, ((labels, _), outcomes) in enumerate(zip(cells, finished, strict=True), 1):
        for label, outcome in zip(labels, outcomes, strict=True):
            results[label].append(outcome)
        if progress:
            progress(done / len(cells))
    return results
