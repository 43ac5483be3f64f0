"""One likelihood for every kind of reward.

A reward becomes its share of the range seen so far, and is modelled through a logistic link with a learned
dispersion. That is logistic regression for clicks, multiplicative for rare revenue, nearly linear for
ratings, and the same in any unit.
"""

import math

from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State

MODERATION = math.pi / 8
_MEMORY = 20_000
_SETTLED = 30
_LEAST_DISPERSION = 1e-3


class Rewards(State):
    count: int
    least: float
    most: float
    low: float  # the range in use, which takes in 0 while all rewards are equal
    span: float
    is_graded: bool  # whether there have been more than two values
    mean: float
    variance: float
    noise: float  # the running mean of squared errors
    dispersion: float

    def __init__(self) -> None:
        super().__init__(span=1.0, dispersion=1.0)


class Outcome(State):
    """The event being learned."""

    share: float
    exposure: float
    dispersion: float


@inline
def sigmoid(logit: float) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(logit, -30.0), 30.0)))


@inline
def moderation(variance: float) -> float:
    """What an uncertain logit shrinks by when it is averaged through the link (MacKay 1992)."""
    return 1.0 / math.sqrt(1.0 + MODERATION * variance)


@inline
def usual_share(rewards: Rewards) -> float:
    """The mean reward's share of the range, kept off both ends."""
    count = min(rewards.count, _MEMORY)
    return ((rewards.mean - rewards.low) / rewards.span * count + 0.5) / (count + 1.0)


@inline
def usual_logit(rewards: Rewards) -> float:
    share = usual_share(rewards)
    return math.log(share / (1.0 - share))


@inline
def tamed(rewards: Rewards, reward: float) -> float:
    """One wild value must not drown all others, so an event can at most triple a settled range."""
    if not rewards.is_graded or rewards.count < _SETTLED:
        return reward
    return min(max(reward, rewards.least - 2.0 * rewards.span), rewards.most + 2.0 * rewards.span)


@kernel
def widen_range(rewards: Rewards, reward: float) -> tuple[float, float]:
    """Take a reward into the range. Returns (a, b): learned logits keep their meaning as a·logit + b."""
    was_constant = rewards.least == rewards.most
    if rewards.count > 0 and rewards.least <= reward <= rewards.most:
        rewards.is_graded |= rewards.least < reward < rewards.most
        return 1.0, 0.0
    share, logit, span = usual_share(rewards), usual_logit(rewards), rewards.span
    rewards.is_graded |= not was_constant
    rewards.least = min(rewards.least, reward) if rewards.count else reward
    rewards.most = max(rewards.most, reward) if rewards.count else reward
    rewards.low, rewards.span = rewards.least, rewards.most - rewards.least
    if rewards.span == 0.0:
        rewards.low, rewards.span = min(reward, 0.0), abs(reward) if reward != 0.0 else 1.0
        return 1.0, 0.0
    new_share = usual_share(rewards)
    if was_constant:
        # The one value so far may turn out to be the other end of the range.
        stretch = 1.0 if (share > 0.5) == (new_share > 0.5) else 0.0
    else:
        stretch = span * share * (1.0 - share) / (rewards.span * new_share * (1.0 - new_share))
    return min(stretch, 1.0), usual_logit(rewards) - min(stretch, 1.0) * logit


@inline
def count_reward(rewards: Rewards, reward: float, error: float) -> None:
    rewards.count += 1
    rate, step = 1.0 / min(rewards.count, _MEMORY), reward - rewards.mean
    rewards.mean += rate * step
    rewards.variance += rate * (step * (reward - rewards.mean) - rewards.variance)
    rewards.noise += min(2.0 * rate, 1.0) * (error * error - rewards.noise)
    if rewards.is_graded:
        share = usual_share(rewards)
        measured = rewards.noise / rewards.span**2 / (share * (1.0 - share))
        rewards.dispersion = min(max(measured, _LEAST_DISPERSION, 1.0 / rewards.count * min(share, 1.0 - share)), 1.0)


@kernel
def assess(mean: float, variance: float, outcome: Outcome) -> tuple[float, float, float]:
    """Meet a Gaussian belief about a logit with an outcome, by assumed-density filtering.

    Returns the loss and (g, h): the mean moves by variance·g, and the variance by -variance²·h.
    """
    share, exposure, dispersion, shrink = outcome.share, outcome.exposure, outcome.dispersion, moderation(variance)
    chance = sigmoid(shrink * mean)
    seen = min(exposure * chance, 1.0 - 1e-9) if exposure != 1.0 else chance
    # Of the outcome's information about the logit, a slot that is seldom looked at carries less.
    trust = min((1.0 - chance) / (1.0 - seen), 1.0)
    curvature = shrink * shrink * seen * (1.0 - chance) * trust
    damping = dispersion + curvature * variance * (1.0 - dispersion)
    loss = -math.log(seen) * share if share > 0.0 else 0.0
    if share < 1.0:
        loss -= math.log(1.0 - seen) * (1.0 - share)
    largest = 3.0 / math.sqrt(variance) + 3.0 / variance
    return loss, min(max(shrink * (share - seen) * trust / damping, -largest), largest), curvature / damping
