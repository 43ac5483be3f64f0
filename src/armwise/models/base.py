"""What the engine asks of a model."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints, Ints2
from armwise.compiled.calls import invoke, invoke_for_float
from armwise.compiled.kernel import address_of, inline
from armwise.compiled.state import State
from armwise.features.event import Event

IDENTITY, LOGISTIC = 0, 1  # how a model's centre turns into an expected reward


class Model(State):
    """A subclass holds the state and passes its two kernels up.

    `predict(model, event, center, spread)` fills one centre and one spread per candidate, changing nothing
    that is saved. `learn(model, event, candidate, reward, exposure)` returns the reward that it expected
    before; `exposure` is the share of the usual reward that the candidate's slot can earn.
    """

    predict_at: int
    learn_at: int
    revisit_at: int  # optional: `revisit(model, event, candidate, reward)` meets a learned event again
    link: int
    low: float  # under the logistic link, rewards run from `low` over `span`
    span: float
    floor: float  # uniform exploration that the model itself asks for
    slot_totals: Floats2  # kept by engine.slots
    scratch: ClassVar[tuple[str, ...]] = ("predict_at", "learn_at", "revisit_at")

    def __init__(self, predict: Callable[..., None], learn: Callable[..., float], **fields: Any) -> None:
        super().__init__(predict_at=address_of(predict), learn_at=address_of(learn), span=1.0, **fields)
        self.slot_totals = np.zeros((0, 3))

    @property
    def is_linear(self) -> bool:
        """Whether expected rewards are affine in the context's values, and the same for every user."""
        return False

    def forget_actions(self, keys: list[int]) -> None:
        """Free what belongs to these actions."""

    def forget_user(self, key: int) -> None:
        """Free what belongs to this user."""

    def additive(self) -> AbstractContextManager[None]:
        """For `explain`: meanwhile, predict without parts under which one feature alone means nothing."""
        return nullcontext()

    def strongest_first(self, features: Ints) -> Ints:
        """For `explain`, which cannot try them all: features' keys, the most telling first."""
        return features

    def typical_spans(self, features: list[int]) -> dict[int, tuple[float, float]]:
        """For `explain`: a low and a high value of each number whose spread the model knows."""
        return {}

    def python_state(self) -> Any:
        """What to save besides the arrays."""

    def restore_python_state(self, state: Any) -> None:
        """Take back what `python_state` gave."""


@dataclass(frozen=True)
class Setting:
    """What a model may need besides its own parameters."""

    seed: int
    graph: Ints2 | None = None  # pairs of friends, by key; None also when a saved model is about to be restored


class Recipe(Protocol):
    """A model's parameters, as a frozen dataclass. Members of an ensemble with equal recipes can share one."""

    def build(self, setting: Setting) -> Model: ...


@inline
def predict(model: Model, event: Event, center: Floats, spread: Floats) -> None:
    invoke(model.predict_at, (model, event, center, spread))


@inline
def learn(model: Model, event: Event, candidate: int, reward: float, exposure: float) -> float:
    return invoke_for_float(model.learn_at, (model, event, np.int64(candidate), float(reward), float(exposure)))


@inline
def revisit(model: Model, event: Event, candidate: int, reward: float) -> None:
    if model.revisit_at:
        invoke(model.revisit_at, (model, event, np.int64(candidate), float(reward)))


@inline
def expected_reward(link: int, low: float, span: float, center: float) -> float:
    return float(low + span / (1.0 + np.exp(-center))) if link == LOGISTIC else center
