"""Tables about a whole model: its actions, the features that move them, and an ensemble's members."""

import functools
from contextlib import ExitStack

import numpy as np
import polars as pl

from armwise.compiled.arrays import Floats, Floats2
from armwise.engine.catalog import Catalog
from armwise.engine.core import Engine
from armwise.engine.ledger import EARNED, SHOWN, SQUARED
from armwise.engine.probe import expected_rewards, one_feature_each
from armwise.explanation.imagined import PROBED_FEATURES, imagined_items
from armwise.features.batch import spans_of
from armwise.features.encoder import Encoder
from armwise.features.items import Items
from armwise.features.keys import ITEM, key_of
from armwise.models.preference_filter import PreferenceFilter
from armwise.policies import Policy

EXPLAINED_ACTIONS = 100  # the most shown ones
_Z = 1.959964
_EFFECTS = {"action": pl.String, "feature": pl.String, "effect": pl.Float64, "change": pl.String}


def action_table(engine: Engine) -> pl.DataFrame:
    """Each action's mean reward where it was shown, with a 95% interval (Wilson's for clicks)."""
    ledger, rows = engine.ledger, list(engine.ledger.ids)
    shown, earned, squared = (ledger.totals[rows, column] for column in (SHOWN, EARNED, SQUARED))
    center = mean = earned / shown
    if np.array_equal(earned, squared):
        center = (earned + _Z**2 / 2) / (shown + _Z**2)
        margin = _Z * np.sqrt(earned * (1 - mean) + _Z**2 / 4) / (shown + _Z**2)
    else:
        # One imagined event at the overall spread keeps a run of equal rewards from looking certain.
        overall = max(squared.sum() / shown.sum() - (earned.sum() / shown.sum()) ** 2, 0)
        margin = _Z * np.sqrt(np.maximum(squared - earned * mean, 0) + _Z**2 * overall) / shown
    table = pl.DataFrame(
        {
            "action": pl.Series([str(action) for action in ledger.ids.values()], dtype=pl.String),
            "shown": shown.astype(np.int64),
            "expected": mean,
            "low": np.maximum(center - margin, 0 if center is not mean else -np.inf),
            "high": center + margin,
        }
    )
    return table.sort("shown", "action", descending=[True, False])


def feature_table(engine: Engine, catalog: Catalog, actions: list[str], user: int, top: int) -> pl.DataFrame:
    """How much each feature alone moves an action's expected reward. Item features have no action."""
    if not actions or engine.runs_python:
        return pl.DataFrame(schema=_EFFECTS)
    names, rows = engine.encoder.names, []
    known = names.table.keys[: names.table.rows]
    spans: dict[int, tuple[float, float]] = {}
    with ExitStack() as stack:
        for model in engine.models:
            stack.enter_context(model.additive())
            known = model.strongest_first(known)
        context_keys, item_keys = (known[known & ITEM == side][:PROBED_FEATURES].tolist() for side in (0, ITEM))
        for model in engine.models:
            spans |= model.typical_spans(context_keys + item_keys)
        ends = {key: spans.get(key, (0.0, 1.0)) for key in context_keys + item_keys}
        stored = {action: catalog.features_of(action) for action in actions}
        items = Items.of(stored, Encoder(engine.encoder.categorical_names))
        by_context = _context_effects(engine, items, {key: ends[key] for key in context_keys}, user)
        by_item = _item_effects(engine, {key: ends[key] for key in item_keys}, user)

    @functools.cache
    def described(key: int) -> tuple[str, str]:
        return names.name(key), "{:.4g} to {:.4g}".format(*spans[key]) if key in spans else "present, or 1 more"

    for owners, keys, effects in ((actions, context_keys, by_context.T), ([None], item_keys, by_item[None])):
        strongest = np.argsort(-np.abs(effects), kind="stable")[:, :top]
        sizes = np.take_along_axis(effects, strongest, 1).tolist()
        for owner, places, row in zip(owners, strongest.tolist(), sizes, strict=True):
            rows += [(owner, *described(keys[at]), size) for at, size in zip(places, row, strict=True) if size]
    columns = dict(zip(("action", "feature", "change", "effect"), zip(*rows, strict=True), strict=False))
    return pl.DataFrame({name: columns.get(name, ()) for name in _EFFECTS}, _EFFECTS)


def _context_effects(engine: Engine, items: Items, ends: dict[int, tuple[float, float]], user: int) -> Floats2:
    """By feature and action: the rise in expected reward from the feature's low end to its high one."""
    if not ends:
        return np.zeros((0, items.count - 1))
    contexts = one_feature_each(np.repeat(list(ends), 2), np.ravel(list(ends.values())))
    expected = expected_rewards(engine, items, 2 * len(ends), users=np.full(2 * len(ends), user), **contexts)
    return expected[1::2] - expected[::2]


def _item_effects(engine: Engine, ends: dict[int, tuple[float, float]], user: int) -> Floats:
    """The same by feature, between two unseen items that have no other."""
    if not ends:
        return np.zeros(0)
    unseen = key_of("\0unseen, low"), key_of("\0unseen, high")
    items = imagined_items((unseen[side], key, pair[side]) for key, pair in ends.items() for side in (0, 1))
    pairs = spans_of(2 * np.arange(len(ends) + 1))
    return np.diff(expected_rewards(engine, items, len(ends), users=np.full(len(ends), user), pool_spans=pairs))[:, 0]


def member_table(engine: Engine, policy: Policy) -> pl.DataFrame | None:
    rewards = engine.mixer.member_rewards()
    if not len(rewards):
        return None
    members = [repr(member.policy) for member in policy.members()]
    table = pl.DataFrame({"member": members, "estimated_reward": rewards, "share": engine.mixer.member_shares()})
    return table.sort("share", descending=True, maintain_order=True)


def filter_table(engine: Engine, user: int) -> pl.DataFrame | None:
    """A user's preference filter, with a row and a column for each feature."""
    for model in engine.models:
        if isinstance(model, PreferenceFilter) and (matrix := model.filter_of(user)) is not None:
            ids = {key_of(action): f"action={action}" for action in engine.ledger.ids.values()}
            pairs = model.columns.sources[: 2 * len(matrix)].reshape(-1, 2).tolist()
            labels = [
                " × ".join(ids.get(key) or engine.encoder.names.name(key) for key in pair if key) for pair in pairs
            ]
            return pl.DataFrame({"feature": labels, "weights": matrix.tolist()})
    return None
