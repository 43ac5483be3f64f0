"""From a running bandit to what is saved of it, and back."""

import numpy as np

from armwise.engine.core import Engine
from armwise.engine.offers import Offer
from armwise.features.items import PackedItems
from armwise.features.wire import pack
from armwise.models.base import Setting
from armwise.policies import Policy, PolicyLike, as_policy
from armwise.storage import Contents, Description


def capture(offer: Offer, policy: Policy, seed: int, replica: int) -> Contents:
    engine, items = offer.engine, pack(offer.catalog.everything())
    description = Description(
        policy=policy.text(whole=True),
        seed=seed,
        replica=replica,
        categorical=engine.encoder.categorical_names,
        action_ids=engine.ledger.ids,
        python_states=[model.python_state() for model in engine.models],
        left_out=engine.encoder.left_out,
    )
    return Contents(description, engine.named_arrays() | {"items": np.frombuffer(items, np.uint8)})


def revive(contents: Contents, policy: Policy) -> Offer:
    """An engine with its catalog. It takes the arrays over, without copying them."""
    description, arrays = contents
    engine = Engine(policy, Setting(description.seed), description.replica, description.categorical)
    engine.restore(arrays)
    engine.ledger.ids, engine.encoder.left_out = description.action_ids, description.left_out
    for model, state in zip(engine.models, description.python_states, strict=True):
        model.restore_python_state(state)
    offer, items = Offer(engine), items_of(contents)
    if items:
        offer.catalog.store(items, engine.encoder)
    return offer


def items_of(contents: Contents) -> PackedItems:
    return PackedItems(np.require(contents.arrays["items"], requirements="W"))


def policy_of(contents: Contents, given: PolicyLike | None, source: object) -> Policy:
    """The saved policy. One that is written in Python must be given, since files hold no code."""
    description = contents.description
    if given is None:
        if any(state is not None for state in description.python_states):
            raise ValueError(f"{source} holds the Python policy {description.policy}: pass one as policy=")
        return as_policy(description.policy)
    policy = as_policy(given)
    if policy.text(whole=True) != description.policy:
        raise ValueError(f"{source} holds the policy {description.policy}, not {policy}")
    return policy
