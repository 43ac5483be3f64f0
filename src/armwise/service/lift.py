"""How much more the policy earns than a baseline would have."""

import msgspec
import numpy as np

from armwise.evaluation.intervals import over_seeds
from armwise.service.tally import BESIDE_HOLDOUT, FIRST_LISTED, FIRST_SLOT, HELD_OUT, RANDOM, Tally

_FEWEST_GROUPS = 20
_FEWEST_REWARDED_GROUPS = 5


class Lift(msgspec.Struct):
    """The difference in reward per decision, with its 95% interval; or why there is none."""

    over: str
    method: str
    reward: float | None = None
    baseline: float | None = None
    lift: float | None = None
    low: float | None = None
    high: float | None = None
    why_not: str | None = None


def lifts(tally: Tally, explores: bool) -> list[Lift]:
    sums = np.array(tally.groups)
    found = [_compare(sums, FIRST_SLOT, RANDOM, Lift("random", "estimated"))]
    if sums[:, HELD_OUT].any():
        found.append(_compare(sums, BESIDE_HOLDOUT, HELD_OUT, Lift("the first listed action", "measured")))
    else:
        found.append(_compare(sums, FIRST_SLOT, FIRST_LISTED, Lift("the first listed action", "estimated")))
    unsupported = "with a floor of 0, some actions may never be tried"
    return [
        lift if explores or lift.method == "measured" else Lift(lift.over, lift.method, why_not=unsupported)
        for lift in found
    ]


def _compare(sums: np.ndarray, policy: int, baseline: int, lift: Lift) -> Lift:
    """The difference of two weighted means, with a jackknife interval over the groups of users."""
    sums = sums[(sums[:, policy] > 0) | (sums[:, baseline] > 0)]
    weights, rewards = sums[:, [policy, baseline]], sums[:, [policy + 1, baseline + 1]]
    if (weights > 0).sum(axis=0).min() < _FEWEST_GROUPS:
        return msgspec.structs.replace(lift, why_not="too few users so far")
    # A baseline with next to no rewards looks certain, unless it had every chance to earn some.
    rewarded = (rewards != 0).sum(axis=0)
    if rewarded.min() < _FEWEST_REWARDED_GROUPS and rewarded.max() < 3 * _FEWEST_GROUPS:
        return msgspec.structs.replace(lift, why_not="too few rewards so far")
    means = rewards.sum(axis=0) / weights.sum(axis=0)
    without = (rewards.sum(axis=0) - rewards) / (weights.sum(axis=0) - weights)
    spread = over_seeds((len(sums) - 1) * (without[:, 0] - without[:, 1]))
    difference, margin = float(means[0] - means[1]), float(spread.high - spread.mean)
    return Lift(
        lift.over, lift.method, float(means[0]), float(means[1]), difference, difference - margin, difference + margin
    )
