"""Policies on online logistic regression per action: the base policies of Tang et al. 2014."""

from dataclasses import dataclass, field

from armwise.explorers.base import Explorer
from armwise.explorers.greedy import Greedy
from armwise.explorers.softmax import Boltzmann
from armwise.explorers.thompson import Thompson
from armwise.explorers.ucb import UpperBound
from armwise.models.logistic import LogisticRecipe
from armwise.policies.base import Member, Policy, register


@dataclass(frozen=True, repr=False)
class _Logistic(Policy):
    max_weights: int = field(default=32_000_000, kw_only=True)

    @property
    def clicks_only(self) -> bool:
        return True

    def check(self) -> None:
        self.require(1_000 <= self.max_weights <= 4_000_000_000, "max_weights", "between 1,000 and 4,000,000,000")


@dataclass(frozen=True, repr=False)
class _Unregularised(_Logistic):
    learning_rate: float = field(default=1.0, kw_only=True)

    def check(self) -> None:
        super().check()
        self.require(1e-6 <= self.learning_rate <= 1e6, "learning_rate", "between 1e-6 and 1e6")

    def exploring(self, explorer: Explorer, precision: float = 1.0) -> list[Member]:
        return [Member(self, LogisticRecipe(precision, self.learning_rate, self.max_weights), explorer)]


@register
class EpsilonGreedy(_Unregularised):
    """Logistic regression: the likeliest click, but any candidate with chance epsilon."""

    epsilon: float = 0.1

    name = "epsilon_greedy"
    unnamed = "epsilon"

    def check(self) -> None:
        super().check()
        self.require(0 <= self.epsilon <= 1, "epsilon", "between 0 and 1")

    def members(self) -> list[Member]:
        return self.exploring(Greedy(epsilon=self.epsilon))


@register
class Softmax(_Unregularised):
    """Logistic regression: chances in proportion to exp(click rate / temperature)."""

    temperature: float = 0.01

    name = "softmax"
    unnamed = "temperature"
    conformance = ("softmax(0.1, learning_rate=0.5)",)

    def check(self) -> None:
        super().check()
        self.require(self.temperature >= 1e-30, "temperature", "above 0")

    def members(self) -> list[Member]:
        return self.exploring(Boltzmann(self.temperature))


@register
class EpochGreedy(_Unregularised):
    """Logistic regression: one uniform draw, then the likeliest click for the rest of each epoch."""

    length: int = 100

    name = "epoch_greedy"
    unnamed = "length"
    conformance = ("epoch_greedy(5)",)

    def check(self) -> None:
        super().check()
        self.require(self.length >= 1, "length", "at least 1")

    def members(self) -> list[Member]:
        return self.exploring(Greedy(epoch=self.length))


@register
class LogisticUCB(_Unregularised):
    """Logistic regression with optimism: the highest logit plus alpha posterior deviations."""

    alpha: float = 0.1

    name = "logistic_ucb"
    unnamed = "alpha"

    def check(self) -> None:
        super().check()
        self.require(0 <= self.alpha <= 1e30, "alpha", "between 0 and 1e30")

    def members(self) -> list[Member]:
        return self.exploring(UpperBound(self.alpha))


@register
class TS(_Logistic):
    """Logistic regression with Thompson sampling, from the prior N(0, 1/precision) (Chapelle and Li 2011).

    The posterior is a diagonal Laplace approximation, so it misses how features vary together.
    """

    precision: float = 1.0

    name = "ts"
    unnamed = "precision"
    conformance = ("ts(2)",)

    def check(self) -> None:
        super().check()
        self.require(1e-6 <= self.precision <= 1e12, "precision", "between 1e-6 and 1e12")

    def members(self) -> list[Member]:
        return [Member(self, LogisticRecipe(self.precision, None, self.max_weights), Thompson.gaussian())]


@register
class TSNR(_Unregularised):
    """Like ts, but the prior only sets how widely it samples and does not hold back learning."""

    precision: float = 10.0

    name = "tsnr"
    unnamed = "precision"

    def check(self) -> None:
        super().check()
        self.require(1e-6 <= self.precision <= 1e12, "precision", "between 1e-6 and 1e12")

    def members(self) -> list[Member]:
        return self.exploring(Thompson.gaussian(), self.precision)
