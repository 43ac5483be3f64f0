"""How much of an action's usual reward each slot of a slate earns, learned beside each model.

A slot's exposure is what it earned over what the model expected of the actions put there, relative to
the first slot. Models learn with that exposure, which keeps the slot's effect out of the ranking.
"""

from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline
from armwise.models.base import Model

NO_SLOT = -1
MAX_SLOTS = 10_000
_EARNED, _EXPECTED, _EVIDENCE = range(3)
_KEPT = 1 - 1 / 5_000  # early, poor predictions fade
_PRIOR_REWARDS = 5.0
_LEAST, _MOST = 0.02, 4.0


@inline
def exposure_of(model: Model, slot: int) -> float:
    totals = model.slot_totals
    if slot <= 0 or slot >= len(totals) or totals[slot, _EXPECTED] <= 0.0 or totals[0, _EARNED] <= 0.0:
        return 1.0
    ratio = totals[slot, _EARNED] / totals[slot, _EXPECTED] * totals[0, _EXPECTED] / totals[0, _EARNED]
    evidence = min(totals[0, _EVIDENCE], totals[0, _EVIDENCE] * totals[slot, _EXPECTED] / totals[0, _EXPECTED])
    return float(min(max((evidence * ratio + _PRIOR_REWARDS) / (evidence + _PRIOR_REWARDS), _LEAST), _MOST))


@inline
def count_slot(model: Model, slot: int, reward: float, expected: float) -> None:
    if slot == NO_SLOT or expected == 0.0:
        return
    reserve(model, "slot_totals", slot + 1)
    totals = model.slot_totals
    totals[slot, _EARNED] = _KEPT * totals[slot, _EARNED] + (reward if expected > 0.0 else -reward)
    totals[slot, _EXPECTED] = _KEPT * totals[slot, _EXPECTED] + abs(expected)
    totals[slot, _EVIDENCE] = _KEPT * totals[slot, _EVIDENCE] + (reward != 0.0)
