"""The settings that shape a model, and how to make and carry over models."""

import dataclasses
import secrets
from collections.abc import Mapping
from typing import Any

import msgspec

from armwise.bandit import Bandit
from armwise.features.names import Names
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
        """Whether the earlier design's weights are this one's too, as when only the way of exploring differs."""
        old, new = (dataclasses.replace(as_policy(design.policy), floor=0) for design in (earlier, self))
        if new.needs_graph and self.graph_version != earlier.graph_version:
            return False
        old_recipes, new_recipes = ([member.recipe for member in policy.members()] for policy in (old, new))
        return old == new or (len(new_recipes) == 1 and old_recipes == new_recipes)


def revive(contents: Contents, design: Design) -> Bandit:
    """A bandit with draws of its own: neither another replica nor a restart repeats them."""
    categorical, replica = list(design.categorical), secrets.randbits(62)
    description = msgspec.structs.replace(contents.description, categorical=categorical, replica=replica)
    return Bandit.from_contents(contents._replace(description=description), design.floored_policy())


def try_items(
    items: Mapping[str | int, Any], categorical: tuple[str, ...], known: Names
) -> dict[str | int, msgspec.Raw]:
    """Refuse items that do not fit the categories or the known features. Returns them packed."""
    trial = Bandit("random", categorical=categorical)
    trial.set_items(items)
    known.check_fits(trial.engine.encoder.names)
    return trial.items


def warm_up() -> None:
    """Load the kernels that calls use, so that no call waits for them."""
    bandit = Bandit("random")
    bandit.set_items({"a": {"size": 1}, "b": None})
    for actions in (["a", "b", "c"], {"a": {"size": 1}, "b": None}):
        decision = bandit.choose(actions, {"age": 1}, exclude=["c"])
        decision.to_json()
        bandit.learn(decision, 0.0)
    bandit.remove_items(["a"])
