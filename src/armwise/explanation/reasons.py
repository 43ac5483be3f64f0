"""Why one decision ranked as it did."""

from collections.abc import Iterator

import msgspec
import numpy as np
import polars as pl

from armwise.decision import Decision
from armwise.engine.catalog import Catalog
from armwise.engine.core import Engine
from armwise.engine.probe import expected_rewards
from armwise.explanation.imagined import PROBED_FEATURES, imagined_items
from armwise.features.batch import spans_of
from armwise.features.encoder import Encoder, Features
from armwise.features.frames import encode_records
from armwise.features.items import ActionId, Items, copy_features
from armwise.features.keys import NOBODY, key_of

_VARIANTS_AT_ONCE = 64
_REASONS = {"action": pl.String, "feature": pl.String, "effect": pl.Float64}


def candidate_table(decision: Decision) -> pl.DataFrame:
    """The candidates as they were ranked, with what was expected of them at the time."""
    ranking, scores, probabilities = decision.ranking, decision.scores, decision.probabilities
    return pl.DataFrame(
        {
            "action": [str(action) for action in ranking],
            "expected": [scores[action] for action in ranking],
            "probability": [probabilities[action] for action in ranking],
        }
    )


def cause(decision: Decision) -> str:
    scores, chances, drawn = decision.scores, decision.probabilities, decision.action
    best = max(scores, key=scores.__getitem__)
    chance = f"It had a chance of {decision.probability:.1%}."
    if scores[drawn] >= scores[best]:
        shared = sum(score == scores[best] for score in scores.values()) > 1
        return f"{drawn} {'shared' if shared else 'had'} the highest expected reward ({scores[drawn]:.4g}). {chance}"
    why = "the policy favoured finding out more" if chances[drawn] >= chances[best] else "a draw went its way"
    return (
        f"{drawn} was expected to earn {scores[drawn]:.4g}, less than {best} ({scores[best]:.4g}), "
        f"and was shown because {why}. {chance}"
    )


def reason_table(engine: Engine, catalog: Catalog, decision: Decision, top: int) -> pl.DataFrame:
    """For the drawn action and the runner-up: what each input adds to its expected reward, by leaving it out.

    This asks the model as it is now. The runner-up has features only if it was shown or is a stored item.
    """
    if engine.runs_python:
        return pl.DataFrame(schema=_REASONS)
    user, packed_context = msgspec.msgpack.decode(decision._situation, type=tuple[ActionId | None, msgspec.Raw])
    shown = msgspec.msgpack.decode(decision._shown, type=dict[ActionId, msgspec.Raw])
    encoder, rows = Encoder(engine.encoder.categorical_names), []
    _, keys, values = encode_records([packed_context], encoder)
    # The whole, then without the user, then without each feature: with the context twice over, all are runs of it.
    visitor, tried = NOBODY if user is None else key_of(user), min(len(keys), PROBED_FEATURES)
    spans = [(0, len(keys))] * 2 + [(dropped + 1, dropped + len(keys)) for dropped in range(tried)]
    context = {"context_keys": np.tile(keys, 2), "context_values": np.tile(values, 2)}
    users = [visitor, NOBODY, *[visitor] * tried]
    for action in decision.ranking[:2]:
        item, own = Items.of({action: shown.get(action) or catalog.features_of(action)}, encoder), Features()
        whole, *without = expected_rewards(engine, item, len(spans), users=users, context_spans=spans, **context)[:, 0]
        copy_features(item, 1, own)
        for lesser in _with_one_left_out(key_of(action), own):
            count = lesser.count - 1
            alike = {"users": [visitor] * count, "context_spans": spans[:1] * count}
            alone = spans_of(np.arange(count + 1))
            without += list(expected_rewards(engine, lesser, count, pool_spans=alone, **alike, **context)[:, 0])
        names = [f"user={user}", *map(encoder.names.name, keys[:tried].tolist())]
        names += [f"item {encoder.names.name(key)}" for key in own.keys[: min(own.count, PROBED_FEATURES)].tolist()]
        effects = whole - np.array(without)
        strongest = np.argsort(-np.abs(effects), kind="stable")[:top]
        rows += [(str(action), names[at], float(effects[at])) for at in strongest if effects[at]]
    return pl.DataFrame(rows, schema=_REASONS, orient="row")


def _with_one_left_out(key: int, features: Features) -> Iterator[Items]:
    """An item without each of its features in turn, some at a time."""
    keys, values = features.keys[: features.count], features.values[: features.count]
    dropped = range(min(features.count, PROBED_FEATURES))
    for start in dropped[::_VARIANTS_AT_ONCE]:
        some = dropped[start : start + _VARIANTS_AT_ONCE]
        yield imagined_items((key, np.delete(keys, one), np.delete(values, one)) for one in some)
