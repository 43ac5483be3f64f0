"""Policies that users write in plain Python."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from armwise.explorers.given import Given
from armwise.features.items import ActionId
from armwise.models.scripted import Named, ScriptedRecipe
from armwise.policies.base import Member, Policy
from armwise.policies.text import parse_policy


class PythonPolicy(ABC):
    """Subclass this to use your own policy wherever policy text is taken. Each bandit works on a copy.

    Features arrive flat, as `{"country=FR": 1.0, "age": 31.0}`, and a user as a stable integer, so that
    the policy sees the same from single calls, files and simulations. `save` stores its attributes as JSON.
    """

    floor = 0.0

    @abstractmethod
    def probabilities(self, actions: Mapping[ActionId, Named], context: Named, user: int | None) -> Sequence[float]:
        """The chance of showing each action, in their order. armwise makes the draw."""

    def learn(  # noqa: B027 - a policy that does not learn need not define it
        self, action: ActionId, features: Named, reward: float, context: Named, user: int | None
    ) -> None:
        """Learn from one shown action."""

    def __repr__(self) -> str:
        return type(self).__name__


@dataclass(frozen=True, repr=False)
class Custom(Policy):
    script: PythonPolicy

    name = "PythonPolicy"

    def members(self) -> list[Member]:
        return [Member(self, ScriptedRecipe(self.script), Given(rank_by_chance=True))]

    def text(self, *, whole: bool = False) -> str:
        return repr(self.script)


PolicyLike = str | Policy | PythonPolicy


def as_policy(policy: PolicyLike) -> Policy:
    return Custom(policy, floor=policy.floor) if isinstance(policy, PythonPolicy) else parse_policy(policy)
