"""A decision's notes: one array with the forecasts that it was drawn from.

All that is costly (probabilities, the ranking, an ensemble's advice) is worked out from the notes and the
unchanging plan alone, so it stays true however much has been learned since.

Layout: COUNT, TURN, SLOTS; a record for each slot; the members' weights; and for each model its link and
range, its floor, its centres and its spreads.
"""

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import allocating_kernel, inline, kernel
from armwise.compiled.state import State
from armwise.ensembles.base import MEMBER, MEMBER_CHANCES, PROBABILITY
from armwise.explorers.base import Explorer, estimate, weigh
from armwise.models.base import expected_reward

COUNT, TURN, SLOTS, HEADER = range(4)
# A slot's record: the candidate, its place among those left, who drew it, and its chance (0 if not yet known).
PICK, PLACE, DRAWER, CHANCE, RECORD = range(5)
LINK, LOW, SPAN, FLOOR, CENTERS = range(5)


class Plan(State):
    """By member: its explorer, its model and its floor."""

    explorers: list[Explorer]
    model_of: Ints
    floors: Floats
    models: int
    shares_feedback: bool


class Workspace(State):
    merits: Floats
    chances: Floats
    first_merits: Floats
    order: Ints


@inline
def notes_size(members: int, models: int, count: int, slots: int) -> int:
    return HEADER + RECORD * slots + members + models * (CENTERS + 2 * count)


@inline
def weights_at(notes: Floats) -> int:
    return HEADER + RECORD * int(notes[SLOTS])


@inline
def forecast_at(plan: Plan, notes: Floats, model: int) -> int:
    return notes_size(len(plan.floors), model, int(notes[COUNT]), int(notes[SLOTS]))


@inline
def forecast(notes: Floats, at: int, left: int) -> tuple[Floats, Floats]:
    """The centres and spreads of the first `left` candidates."""
    centers = at + CENTERS
    spreads = centers + int(notes[COUNT])
    return notes[centers : centers + left], notes[spreads : spreads + left]


@inline
def floor_of(plan: Plan, notes: Floats, member: int) -> float:
    return float(max(plan.floors[member], notes[forecast_at(plan, notes, plan.model_of[member]) + FLOOR]))


@inline
def make_room(work: Workspace, count: int) -> None:
    if len(work.order) < count:
        reserve(work, "merits", count)
        reserve(work, "chances", count)
        reserve(work, "first_merits", count)
        reserve(work, "order", count)


@kernel
def weigh_member(plan: Plan, notes: Floats, member: int, left: int, work: Workspace) -> None:
    """Put a member's merits, and its chances before the floor, in the workspace."""
    center, spread = forecast(notes, forecast_at(plan, notes, plan.model_of[member]), left)
    weigh(plan.explorers[member], center, spread, int(notes[TURN]), work.merits[:left], work.chances[:left])


@kernel
def swap_out(plan: Plan, notes: Floats, slot: int) -> None:
    """Swap a slot's pick with the last candidate left, to take it out of later draws. Twice undoes it."""
    count, place = int(notes[COUNT]), int(notes[HEADER + RECORD * slot + PLACE])
    last = count - 1 - slot
    for model in range(plan.models):
        for half in range(2):
            at = forecast_at(plan, notes, model) + CENTERS + half * count
            notes[at + place], notes[at + last] = notes[at + last], notes[at + place]


@kernel
def read_chances(plan: Plan, notes: Floats, work: Workspace, out: Floats) -> None:
    """Every candidate's chance of taking the first slot."""
    count = int(notes[COUNT])
    make_room(work, count)
    for candidate in range(count):
        out[candidate] = 0.0
    for member in range(len(plan.floors)):
        weight, floor = notes[weights_at(notes) + member], floor_of(plan, notes, member)
        if weight > 0.0:
            weigh_member(plan, notes, member, count, work)
            chances = work.chances
            for candidate in range(count):
                out[candidate] += weight * ((1.0 - floor) * chances[candidate] + floor / count)


@kernel
def read_merits(plan: Plan, notes: Floats, work: Workspace, out: Floats) -> None:
    """What the member that drew the first slot ranks candidates by."""
    count, member = int(notes[COUNT]), int(notes[HEADER + DRAWER])
    if plan.explorers[member].sample_at:
        merits = forecast(notes, forecast_at(plan, notes, plan.model_of[member]), count)[0]
    else:
        make_room(work, count)
        weigh_member(plan, notes, member, count, work)
        merits = work.merits
    for candidate in range(count):
        out[candidate] = merits[candidate]


@allocating_kernel
def read_ranking(plan: Plan, notes: Floats, work: Workspace, out: Ints) -> None:
    """The candidates: those drawn, by slot, then the rest by merit, the earlier of equals first."""
    slots, demerits = int(notes[SLOTS]), np.empty(len(out))
    read_merits(plan, notes, work, demerits)
    for candidate in range(len(out)):
        demerits[candidate] = -demerits[candidate]
    for slot in range(slots):
        demerits[int(notes[HEADER + RECORD * slot + PICK])] = -np.inf
    for rank, candidate in enumerate(np.argsort(demerits, kind="mergesort")):
        out[rank] = int(notes[HEADER + RECORD * rank + PICK]) if rank < slots else candidate


@kernel
def read_scores(plan: Plan, notes: Floats, work: Workspace, out: Floats) -> None:
    """Every candidate's expected reward, averaged over the members by their weights."""
    for candidate in range(int(notes[COUNT])):
        out[candidate] = 0.0
    for member in range(len(plan.floors)):
        weight, at = notes[weights_at(notes) + member], forecast_at(plan, notes, plan.model_of[member])
        if weight > 0.0:
            for candidate in range(int(notes[COUNT])):
                center = notes[at + CENTERS + candidate]
                out[candidate] += weight * expected_reward(
                    int(notes[at + LINK]), notes[at + LOW], notes[at + SPAN], center
                )


@inline
def _chance_of(plan: Plan, notes: Floats, member: int, left: int, place: int, roughly: bool, work: Workspace) -> float:
    explorer = plan.explorers[member]
    if roughly and explorer.estimate_at:
        center, spread = forecast(notes, forecast_at(plan, notes, plan.model_of[member]), left)
        return estimate(explorer, center, spread, place, work.chances)
    weigh_member(plan, notes, member, left, work)
    return float(work.chances[place])


@kernel
def read_advice(plan: Plan, notes: Floats, work: Workspace, everyone: bool, advice: Floats2) -> None:
    """Each slot's advice, given the slots before it.

    For `everyone`, members without weight count too, and costly chances are estimated: that serves importance
    weights, but is not the decision's true probability.
    The notes are shuffled meanwhile, so no other thread may be reading them.
    """
    count, slots = int(notes[COUNT]), int(notes[SLOTS])
    make_room(work, count)
    for slot in range(slots):
        record, left = HEADER + RECORD * slot, count - slot
        advice[slot, PROBABILITY], advice[slot, MEMBER] = 0.0, notes[record + DRAWER]
        for member in range(len(plan.floors)):
            weight, floor, chance = notes[weights_at(notes) + member], floor_of(plan, notes, member), 0.0
            if weight > 0.0 or everyone:
                own = _chance_of(plan, notes, member, left, int(notes[record + PLACE]), everyone, work)
                chance = (1.0 - floor) * own + floor / left
            advice[slot, MEMBER_CHANCES + member] = chance
            advice[slot, PROBABILITY] += weight * chance
        advice[slot, PROBABILITY] = min(advice[slot, PROBABILITY], 1.0)
        swap_out(plan, notes, slot)
    for slot in range(slots - 1, -1, -1):
        swap_out(plan, notes, slot)
