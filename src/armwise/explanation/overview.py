"""Tables about a whole model: its actions, the features that move them, and an ensemble's members."""

from contextlib import ExitStack

import numpy as np
import polars as pl

from armwise.engine.catalog import Catalog
from armwise.engine.core import Engine
from armwise.engine.ledger import EARNED, SHOWN, SQUARED
from armwise.explanation.probe import Probe, valued
from armwise.features.encoder import Encoder
from armwise.features.keys import ITEM, key_of
from armwise.models.preference_filter import PreferenceFilter
from armwise.policies import Policy

EXPLAINED_ACTIONS = 100  # the most shown ones
_PROBED_FEATURES = 2_000  # of the context, and as many of the items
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
    names, probe, rows = engine.encoder.names, Probe(engine), []
    if not actions or engine.runs_python:
        return pl.DataFrame(schema=_EFFECTS)
    known = names.table.keys[: names.table.rows]
    spans: dict[int, tuple[float, float]] = {}
    with ExitStack() as stack:
        for model in engine.models:
            stack.enter_context(model.additive())
            known = model.strongest_first(known)
        context_keys, item_keys = (known[known & ITEM == side][:_PROBED_FEATURES].tolist() for side in (0, ITEM))
        for model in engine.models:
            spans |= model.typical_spans(context_keys + item_keys)
        ends = {key: spans.get(key, (0.0, 1.0)) for key in context_keys + item_keys}
        encoder = Encoder(engine.encoder.categorical_names)
        probe.offer([(key_of(action), valued(catalog.features_of(action), encoder)) for action in actions])
        by_context = [
            probe.expect({key: ends[key][1]}, user) - probe.expect({key: ends[key][0]}, user) for key in context_keys
        ]
        by_item = []
        for key in item_keys:
            probe.offer([(key_of(f"\0unseen item {end}"), {key: end}) for end in ends[key]])
            by_item.append(np.diff(probe.expect({}, user))[0])
    effects = np.reshape(by_context, (len(context_keys), len(actions))).T
    listed = [(action, context_keys, row) for action, row in zip(actions, effects, strict=True)]
    for action, keys, row in [*listed, (None, item_keys, np.array(by_item))]:
        for at in np.argsort(-np.abs(row), kind="stable")[:top]:
            low, high = ends[keys[at]]
            change = f"{low:.4g} to {high:.4g}" if keys[at] in spans else "present, or 1 more"
            if row[at] != 0:
                rows.append((action, names.name(keys[at]), float(row[at]), change))
    return pl.DataFrame(rows, schema=_EFFECTS, orient="row")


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
