"""The settings that shape a model, and how to make, copy and carry over models. Only this reaches inside `Bandit`."""

import copy
import dataclasses
import secrets
from typing import Any

import msgspec

from armwise.bandit import Bandit
from armwise.policies import Policy, as_policy
from armwise.service.messages import Settings
from armwise.storage import Arrays, Description

Contents = tuple[Description, Arrays]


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


def contents_of(bandit: Bandit) -> Contents:
    """A copy of all that is saved."""
    with bandit._lock:
        description, arrays = bandit._contents()
        description = msgspec.structs.replace(description, action_ids=copy.copy(description.action_ids))
        return description, {name: array.copy() for name, array in arrays.items()}


def revive(contents: Contents, policy: Policy | None = None) -> Bandit:
    """A bandit with draws of its own: neither another replica nor a restart repeats them."""
    description = msgspec.structs.replace(contents[0], replica=secrets.randbits(62))
    return Bandit._restored(policy or as_policy(description.policy), description, contents[1])


def stored_items(bandit: Bandit) -> dict[str, tuple[str | int, msgspec.Raw]]:
    """By the id's text: the id, and its packed features."""
    return bandit._offer.catalog.entries


def check_items(bandit: Bandit, items: dict[str | int, Any]) -> None:
    """Refuse items that the bandit would refuse, without changing it."""
    trial = Bandit("random", categorical=bandit.engine.encoder.categorical_names)
    trial.set_items(items)
    with bandit._lock:
        bandit.engine.encoder.names.check_fits(trial.engine.encoder.names)


def forget_key(bandit: Bandit, key: int) -> None:
    with bandit._lock:
        for model in bandit.engine.models:
            model.forget_user(key)


def warm_up() -> None:
    """Load the kernels that calls use, so that no call waits for them."""
    bandit = Bandit("random")
    bandit.set_items({"a": {"size": 1}, "b": None})
    for actions in (["a", "b", "c"], {"a": {"size": 1}, "b": None}):
        decision = bandit.choose(actions, {"age": 1}, exclude=["c"])
        decision.to_json()
        bandit.learn(decision, 0.0)
    bandit.remove_items(["a"])
