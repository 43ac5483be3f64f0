"""The settings that shape a model, and how to make and carry over models."""

import dataclasses
import secrets
from typing import Any

import msgspec

from armwise.bandit import Bandit
from armwise.policies import Policy, as_policy
from armwise.service.messages import Settings
from armwise.storage import Contents


class Design(msgspec.Struct, frozen=True):
    policy: str
    floor: float
    categorical: tuple[str, ...]
    graph_version: int

    @classmethod
    def of(cls, settings: Settings, graph_version: int) -> "Design":
        return cls(settings.policy, settings.floor, settings.categorical, graph_version)

    def floored_policy(self) -> Policy:
        policy = as_policy(self.policy)
        return dataclasses.replace(policy, floor=max(policy.floor, self.floor))

    def build(self, graph: Any) -> Bandit:
        policy = self.floored_policy()
        if policy.needs_graph and graph is None:
            raise ValueError(f'{self.policy} needs to know who is friends with whom: give "graph": [[user, friend]]')
        return Bandit(policy, categorical=self.categorical, graph=graph if policy.needs_graph else None)

    def inherits_from(self, earlier: "Design") -> bool:
        """Whether the earlier design's weights are this one's too, because only the way of exploring differs."""
        old, new = (dataclasses.replace(as_policy(design.policy), floor=0) for design in (earlier, self))
        if self.categorical != earlier.categorical or (new.needs_graph and self.graph_version != earlier.graph_version):
            return False
        old_recipes, new_recipes = ([member.recipe for member in policy.members()] for policy in (old, new))
        return old == new or (len(new_recipes) == 1 and old_recipes == new_recipes)


def revive(contents: Contents, policy: Policy | None = None) -> Bandit:
    """A bandit with draws of its own: neither another replica nor a restart repeats them."""
    description = msgspec.structs.replace(contents.description, replica=secrets.randbits(62))
    return Bandit.from_contents(contents._replace(description=description), policy or as_policy(description.policy))


def try_items(bandit: Bandit, items: dict[str | int, Any]) -> Bandit:
    """Store items in another bandit that reads them as this one would."""
    trial = Bandit("random", categorical=bandit.engine.encoder.categorical_names)
    trial.set_items(items)
    return trial


def warm_up() -> None:
    """Load the kernels that calls use, so that no call waits for them."""
    bandit = Bandit("random")
    bandit.set_items({"a": {"size": 1}, "b": None})
    for actions in (["a", "b", "c"], {"a": {"size": 1}, "b": None}):
        decision = bandit.choose(actions, {"age": 1}, exclude=["c"])
        decision.to_json()
        bandit.learn(decision, 0.0)
    bandit.remove_items(["a"])
