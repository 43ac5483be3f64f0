"""The policies and trained bandits that an evaluation compares."""

import copy
import itertools
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from armwise.bandit import Bandit
from armwise.data.known_fields import Known
from armwise.data.rows import respellings
from armwise.engine.ledger import EARNED
from armwise.evaluation.grid import distinct_policies
from armwise.evaluation.survey import Survey
from armwise.features.encoder import in_context
from armwise.features.keys import key_of
from armwise.policies import Policy, PolicyLike
from armwise.policies.baselines import Fixed

Contender: TypeAlias = PolicyLike | Bandit | os.PathLike[str]
Entrants: TypeAlias = dict[str, Policy | Bandit]


def labelled(policies: Contender | Sequence[Contender]) -> Entrants:
    fresh: list[Any] = []
    trained: Entrants = {}
    for one in policies if isinstance(policies, Iterable) and not isinstance(policies, str) else [policies]:
        if isinstance(one, Bandit):
            label = f"trained {one.policy}"
            # A copy, in case another thread is teaching it.
            trained[f"{label} #{len(trained) + 1}" if label in trained else label] = copy.deepcopy(one)
        elif isinstance(one, os.PathLike) or (isinstance(one, str) and one.endswith(".armwise")):
            trained[f"model {Path(one)}"] = Bandit.load(one)
        else:
            fresh.append(one)
    return trained | (distinct_policies(fresh) if fresh or not trained else {})


def policy_of(entrant: Policy | Bandit) -> Policy:
    return entrant.policy if isinstance(entrant, Bandit) else entrant


def obstacle(entrant: Policy | Bandit, survey: Survey) -> str | None:
    """Weights cannot show this one: an action that is never a candidate makes `fixed` fall back to the others."""
    policy = policy_of(entrant)
    if isinstance(policy, Fixed) and key_of(policy.action) not in survey.shown:
        return f"the log never shows {policy.action!r}"
    return None


def trained_among(entrants: Entrants) -> dict[str, Bandit]:
    return {label: entrant for label, entrant in entrants.items() if isinstance(entrant, Bandit)}


def require_one_reading(trained: dict[str, Bandit]) -> None:
    """The log is read once for all, so a model that needs it read otherwise would seem worse than it is."""
    known = {label: Known(bandit.engine.encoder) for label, bandit in trained.items() if len(trained) > 1}
    for (label, one), (other_label, other) in itertools.permutations(known.items(), 2):
        declared = set(in_context(other.categorical)).difference(in_context(one.categorical))
        numbers = {*one.context.numbers} - ({*other.context.numbers} - declared)
        clashes = numbers & {*other.context.categories, *declared}
        for name in sorted({*clashes, *respellings(one.context.roots, other.context.roots)}):
            raise ValueError(
                f"{label} and {other_label} read the column {name!r} differently (as numbers or categories, or in "
                "its spelling): evaluate them one at a time"
            )


def has_learned_log(bandit: Bandit, survey: Survey) -> bool:
    """Whether what a bandit has learned adds up to just this log."""
    return bandit.events == survey.events and math.isclose(bandit.engine.ledger.totals[:, EARNED].sum(), survey.reward)
