"""A model that hands each event to a user's plain Python object."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from armwise.compiled.arrays import Floats
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import kernel
from armwise.features.encoder import Features
from armwise.features.event import Event
from armwise.features.items import ActionId, copy_features
from armwise.features.keys import NOBODY
from armwise.models.base import Model, Setting
from armwise.models.counts import Counts, learn_counts, mean_reward

Named = dict[str, float]


class Script(Protocol):
    def probabilities(self, actions: Mapping[ActionId, Named], context: Named, user: int | None) -> Sequence[float]: ...

    def learn(self, action: ActionId, features: Named, reward: float, context: Named, user: int | None) -> None: ...


class Scripted(Counts):
    listed: Features
    chances: Floats
    reward: float
    script: Script
    asked: Any  # the engine's two events, which it lends to this model
    told: Any
    scratch = ("listed", "chances", "reward")

    def python_state(self) -> Any:
        return vars(self.script)

    def restore_python_state(self, state: Any) -> None:
        vars(self.script).update(state)

    def ask(self, count: int) -> None:
        event = self.asked
        actions = {event.id_of(candidate): self._item(event, candidate) for candidate in range(count)}
        answer = self.script.probabilities(actions, _named(event, event.context), _user(event))
        chances = np.asarray(answer if isinstance(answer, list | tuple | np.ndarray) else (), float)
        if chances.shape != (count,) or not (chances >= 0).all() or not abs(chances.sum() - 1) < 1e-6:
            raise ValueError(
                f"{type(self.script).__name__}.probabilities must return a list of {count} chances, "
                f"one per action, that sum to 1; it returned {answer!r:.100}"
            )
        self.chances[:count] = chances

    def tell(self, candidate: int) -> None:
        event = self.told
        context = _named(event, event.context)
        self.script.learn(event.id_of(candidate), self._item(event, candidate), self.reward, context, _user(event))

    def _item(self, event: Event, candidate: int) -> Named:
        if not event.rows[candidate]:
            return {}
        self.listed.count = 0
        copy_features(event.items, event.rows[candidate], self.listed)
        return _named(event, self.listed)


@dataclass(frozen=True, eq=False)
class ScriptedRecipe:
    script: Script

    def build(self, setting: Setting) -> Model:
        # A copy, so that runs of a simulation and bandits built from one object learn apart.
        return Scripted(_predict, _learn, listed=Features(), script=copy.deepcopy(self.script))


def _user(event: Event) -> int | None:
    return None if event.user == NOBODY else event.user


def _named(event: Event, features: Features) -> Named:
    named: Named = {}
    count = features.count
    for key, value in zip(features.keys[:count].tolist(), features.values[:count].tolist(), strict=True):
        name = event.names.name(key)
        named[name] = named.get(name, 0.0) + value
    return named


@kernel
def _predict(model: Scripted, event: Event, center: Floats, spread: Floats) -> None:
    reserve(model, "chances", event.count)
    call_python(model, "ask", event.count)
    for candidate in range(event.count):
        center[candidate], spread[candidate] = mean_reward(model, event.keys[candidate]), model.chances[candidate]


@kernel
def _learn(model: Scripted, event: Event, candidate: int, reward: float, exposure: float) -> float:
    model.reward = reward
    call_python(model, "tell", candidate)
    return learn_counts(model, event, candidate, reward, exposure)
