"""Why one decision ranked as it did."""

import msgspec
import polars as pl

from armwise.decision import Decision
from armwise.engine.catalog import Catalog
from armwise.engine.core import Engine
from armwise.explanation.probe import Probe, Valued, valued
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_records
from armwise.features.items import ActionId
from armwise.features.keys import NOBODY, key_of

_PROBED_FEATURES = 2_000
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
    encoder, probe, rows = Encoder(engine.encoder.categorical_names), Probe(engine), []
    _, keys, values = encode_records([packed_context], encoder)
    context, visitor = dict(zip(keys.tolist(), values.tolist(), strict=True)), NOBODY if user is None else key_of(user)
    for action in decision.ranking[:2]:
        item, effects = valued(shown.get(action) or catalog.features_of(action), encoder), {}
        probe.offer([(key_of(action), item)])
        whole = probe.expect(context, visitor)[0]
        effects[f"user={user}"] = whole - probe.expect(context)[0]
        for key in list(context)[:_PROBED_FEATURES]:
            effects[encoder.names.name(key)] = whole - probe.expect(_without(context, key), visitor)[0]
        for key in list(item)[:_PROBED_FEATURES]:
            probe.offer([(key_of(action), _without(item, key))])
            effects[f"item {encoder.names.name(key)}"] = whole - probe.expect(context, visitor)[0]
        strongest = sorted(effects, key=lambda name: -abs(effects[name]))[:top]
        rows += [(str(action), name, float(effects[name])) for name in strongest if effects[name]]
    return pl.DataFrame(rows, schema=_REASONS, orient="row")


def _without(features: Valued, dropped: int) -> Valued:
    return {key: value for key, value in features.items() if key != dropped}
