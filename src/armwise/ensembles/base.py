"""What the engine asks of an ensemble."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.calls import invoke
from armwise.compiled.kernel import address_of, inline
from armwise.compiled.state import State

# Advice is what one shown action's reward can teach an ensemble: the probability that the action had,
# the member that drew it, and from MEMBER_CHANCES on each member's chance of drawing it.
PROBABILITY, MEMBER, MEMBER_CHANCES = range(3)


class Mixer(State):
    """The chance that each member decides. Choosing only reads `weights`; a plain policy is a mixer of one.

    `learn(mixer, action_key, reward, advice)` moves the weights. Members' chances are costly, so the
    advice holds them and the probability only under shared feedback, and only for a reward other than 0.
    """

    weights: Floats
    shares_feedback: bool  # every member learns from every event, and equal models are kept once
    learn_at: int
    scratch = ("shares_feedback", "learn_at")

    def __init__(self, members: int, learn: Callable[..., None] | None = None, **fields: Any) -> None:
        super().__init__(weights=np.full(members, 1 / members), learn_at=address_of(learn) if learn else 0, **fields)

    def forget_actions(self, keys: list[int]) -> None:
        """Free what belongs to these actions."""

    def member_rewards(self) -> Floats:
        """Each member's estimated reward per decision; empty for a plain policy."""
        return np.zeros(0)

    def member_shares(self) -> Floats:
        """Each member's share of the decisions learned so far; empty for a plain policy."""
        return np.zeros(0)


@inline
def learn_weights(mixer: Mixer, action_key: int, reward: float, advice: Floats) -> None:
    if mixer.learn_at:
        invoke(mixer.learn_at, (mixer, np.int64(action_key), float(reward), advice))


class Ensemble(Mixer):
    """A mixer of several members, with each one's record."""

    decided: Floats  # by member: how many of the learned decisions it made
    earned: Floats  # by member: the reward of those

    def __init__(self, members: int, learn: Callable[..., None], **fields: Any) -> None:
        super().__init__(members, learn, decided=np.zeros(members), earned=np.zeros(members), **fields)

    def member_rewards(self) -> Floats:
        return self.earned / np.maximum(self.decided, 1.0)

    def member_shares(self) -> Floats:
        return self.decided / max(float(self.decided.sum()), 1.0)


@inline
def credit_drawer(mixer: Ensemble, reward: float, advice: Floats) -> None:
    mixer.decided[int(advice[MEMBER])] += 1.0
    mixer.earned[int(advice[MEMBER])] += reward
