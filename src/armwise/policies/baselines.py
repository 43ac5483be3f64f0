"""Policies that ignore context."""

from armwise.explorers.given import Given
from armwise.explorers.thompson import Thompson
from armwise.explorers.ucb import UpperBound
from armwise.models.counts import CountsRecipe
from armwise.policies.base import Member, Policy, register


@register
class Random(Policy):
    """Every candidate equally often: the baseline, and the best logger."""

    name = "random"

    def members(self) -> list[Member]:
        return [Member(self, CountsRecipe("chances"), Given(rank_by_chance=True))]


@register
class Fixed(Policy):
    """Always one action; any candidate, uniformly, while that one is not offered."""

    action: str | int

    name = "fixed"
    conformance = ("fixed(action=a)",)

    def check(self) -> None:
        self.require(type(self.action) in (str, int), "action", "a string or an integer")

    def members(self) -> list[Member]:
        return [Member(self, CountsRecipe("chances", self.action), Given(rank_by_chance=True))]


@register
class BetaTS(Policy):
    """Thompson sampling of each action's click rate from Beta(1 + clicks, 1 + misses)."""

    name = "beta_ts"

    @property
    def clicks_only(self) -> bool:
        return True

    def members(self) -> list[Member]:
        return [Member(self, CountsRecipe("beta"), Thompson.beta())]


@register
class UCB1(Policy):
    """The highest mean + alpha·√(2 ln t / n), untried actions first.

    Its guarantee (Auer, Cesa-Bianchi and Fischer 2002) holds for alpha 1 and rewards within [0, 1].
    """

    alpha: float = 1.0

    name = "ucb1"

    def check(self) -> None:
        self.require(0 <= self.alpha <= 1e30, "alpha", "between 0 and 1e30")

    def members(self) -> list[Member]:
        return [Member(self, CountsRecipe("hoeffding"), UpperBound(self.alpha))]
