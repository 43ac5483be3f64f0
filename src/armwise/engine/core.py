"""The two steps of every policy: `decide` reads the models, `teach` writes them."""

from collections.abc import Iterable

from armwise.compiled.arrays import Floats
from armwise.compiled.dice import below, scramble, uniform, weighted
from armwise.compiled.kernel import kernel
from armwise.compiled.state import State
from armwise.engine.ledger import Ledger, record
from armwise.engine.notes import (
    CHANCE,
    COUNT,
    DRAWER,
    FLOOR,
    HEADER,
    LINK,
    LOW,
    PICK,
    PLACE,
    RECORD,
    SLOTS,
    SPAN,
    TURN,
    Plan,
    Workspace,
    floor_of,
    forecast,
    forecast_at,
    make_room,
    swap_out,
    weights_at,
)
from armwise.engine.slots import count_slot, exposure_of
from armwise.ensembles.base import MEMBER, Mixer, learn_weights
from armwise.explorers.base import sample, weigh
from armwise.features.encoder import Encoder
from armwise.features.event import Event
from armwise.features.keys import key_of
from armwise.models.base import Model, Recipe, Setting, learn, predict
from armwise.models.scripted import Scripted
from armwise.policies.base import Policy


class Engine(State):
    models: list[Model]
    mixer: Mixer
    ledger: Ledger
    encoder: Encoder
    turn: int  # decisions made: the only thing that choosing changes
    stream: int
    plan: Plan
    work: Workspace
    asked: Event  # the event being decided
    told: Event  # the event being learned
    runs_python: bool
    draws_only: bool  # set by loops that read no probabilities: a member that is not drawn need not forecast
    scratch = ("stream", "plan", "work", "asked", "told", "runs_python", "draws_only")

    def __init__(self, policy: Policy, setting: Setting, replica: int = 0, categorical: Iterable[str] = ()) -> None:
        members, self.mixer = policy.members(), policy.mixer(setting)
        recipes: list[Recipe] = []
        model_of = []
        for member in members:
            is_shared = self.mixer.shares_feedback and member.recipe in recipes
            model_of.append(recipes.index(member.recipe) if is_shared else len(recipes))
            recipes += [] if is_shared else [member.recipe]
        # An ensemble's own floor comes on top of each member's.
        floors = [
            policy.floor if member.policy is policy else 1 - (1 - policy.floor) * (1 - member.policy.floor)
            for member in members
        ]
        explorers = [member.explorer for member in members]
        self.plan = Plan(explorers=explorers, model_of=model_of, floors=floors, models=len(recipes))
        self.plan.shares_feedback = self.mixer.shares_feedback
        self.models = [recipe.build(setting) for recipe in recipes]
        self.ledger, self.encoder, self.work = Ledger(), Encoder(categorical), Workspace()
        self.asked, self.told = Event(self.encoder.names), Event(self.encoder.names)
        self.stream = key_of(f"{setting.seed}/{replica}")
        for model in self.models:
            if isinstance(model, Scripted):
                model.asked, model.told, self.runs_python = self.asked, self.told, True


@kernel
def foresee(engine: Engine, slots: int, notes: Floats) -> None:
    """Take a turn, and write the models' forecasts for the asked event into the notes."""
    event, plan, weights = engine.asked, engine.plan, engine.mixer.weights
    event.dice.position = scramble(scramble(engine.turn) ^ engine.stream)
    notes[COUNT], notes[TURN], notes[SLOTS] = event.count, engine.turn, slots
    for member in range(len(weights)):
        notes[weights_at(notes) + member] = weights[member]
    # Without shared feedback, each member has a model of its own. It gets dice of its own too, so that skipping
    # it changes nothing, and `draw` starts with the very throw that is peeked at here.
    dice, apart = event.dice, plan.models > 1 and not plan.shares_feedback
    start = dice.position
    drawer = weighted(dice, weights) if apart and engine.draws_only and slots == 1 else -1
    for index in range(max(drawer, 0), drawer + 1 if drawer >= 0 else plan.models):
        model, at = engine.models[index], forecast_at(plan, notes, index)
        center, spread = forecast(notes, at, event.count)
        if apart:
            dice.position = scramble(start ^ index)
        if not apart or weights[index] > 0.0:
            predict(model, event, center, spread)
        notes[at + LINK], notes[at + FLOOR] = model.link, model.floor
        notes[at + LOW], notes[at + SPAN] = model.low, model.span
    if apart:
        dice.position = start
    engine.turn += 1


@kernel
def draw(engine: Engine, notes: Floats) -> None:
    """Fill the slots without replacement. The first slot's merits are left in `work.first_merits`."""
    plan, work, dice, count, slots = engine.plan, engine.work, engine.asked.dice, int(notes[COUNT]), int(notes[SLOTS])
    make_room(work, count)
    order, alone = work.order, len(plan.floors) == 1
    for candidate in range(count if slots > 1 else 0):
        order[candidate] = candidate
    for slot in range(slots):
        left, at = count - slot, HEADER + RECORD * slot
        member = 0 if alone else weighted(dice, engine.mixer.weights)
        explorer, floor = plan.explorers[member], floor_of(plan, notes, member)
        center, spread = forecast(notes, forecast_at(plan, notes, plan.model_of[member]), left)
        merits, chances = (work.merits if slot else work.first_merits)[:left], work.chances[:left]
        if explorer.sample_at:
            place = sample(explorer, center, spread, dice, merits)
        else:
            weigh(explorer, center, spread, int(notes[TURN]), merits, chances)
            place = weighted(dice, chances)
        if floor > 0.0 and uniform(dice) < floor:
            place = below(dice, left)
        is_known = alone and not explorer.sample_at
        notes[at + CHANCE] = min((1.0 - floor) * chances[place] + floor / left, 1.0) if is_known else 0.0
        notes[at + PICK], notes[at + PLACE], notes[at + DRAWER] = order[place] if slot else place, place, member
        if slot + 1 < slots:
            order[place] = order[left - 1]
            swap_out(plan, notes, slot)
    for slot in range(slots - 2, -1, -1):
        swap_out(plan, notes, slot)


@kernel
def teach(engine: Engine, candidate: int, slot: int, reward: float, advice: Floats, source: int) -> None:
    """Learn one candidate of the told event; the ledger will find its id at `source`.

    Empty advice means that something else decided: every model learns, and the mixer does not.
    """
    event, mixer, first, stop = engine.told, engine.mixer, 0, engine.plan.models
    if len(advice) > 0 and not mixer.shares_feedback:
        first = int(advice[MEMBER])
        stop = first + 1
    for index in range(first, stop):
        model = engine.models[index]
        count_slot(model, slot, reward, learn(model, event, candidate, reward, exposure_of(model, slot)))
    if len(advice) > 0:
        learn_weights(mixer, event.keys[candidate], reward, advice)
    record(engine.ledger, event.keys[candidate], source, reward)
