"""Policies on ridge regression."""

from dataclasses import dataclass, replace

from armwise.explorers.given import Given
from armwise.explorers.thompson import Thompson
from armwise.explorers.ucb import UpperBound
from armwise.models.ridge import RidgeRecipe, Scope
from armwise.policies.base import Member, Policy, register


@dataclass(frozen=True, repr=False)
class RidgePolicy(Policy):
    alpha: float = 1.0
    ridge: float = 1.0

    def check(self) -> None:
        self.require(0 <= self.alpha <= 1e30, "alpha", "between 0 and 1e30")
        self.require(self.ridge >= 1e-30, "ridge", "above 0")


@dataclass(frozen=True, repr=False)
class _Linear(RidgePolicy):
    scope: Scope = "action"
    forgetting: float = 0.0
    intercept: bool = True
    clusters: int = 50

    def check(self) -> None:
        super().check()
        self.require(0 <= self.forgetting < 1, "forgetting", "at least 0 and below 1")
        self.require(self.clusters >= 1, "clusters", "at least 1")

    @property
    def needs_graph(self) -> bool:
        return self.scope == "cluster"

    def recipe(self) -> RidgeRecipe:
        return RidgeRecipe(self.ridge, self.scope, self.intercept, self.forgetting, self.clusters)


@register
class LinUCB(_Linear):
    """Ridge regression with optimism: the highest θ·x + alpha·√(xᵀA⁻¹x) (Li et al. 2010).

    `scope` says who owns a regression: each action, each user, each of `clusters` groups of friends
    (MLinUCB), or everybody (UniformLinUCB). `forgetting` is the share of its past that a regression drops
    at each of its updates. The bound assumes rewards that are linear in features of about unit size.
    """

    name = "linucb"
    conformance = (
        "linucb",
        "linucb(alpha=0.5, ridge=2, forgetting=0.01)",
        "linucb(scope=user)",
        "linucb(scope=cluster, clusters=2)",
        "linucb(scope=global)",
    )

    def members(self) -> list[Member]:
        return [Member(self, self.recipe(), UpperBound(self.alpha))]


@register
class LinTS(_Linear):
    """Ridge regression with Thompson sampling: weights drawn from N(θ, alpha²A⁻¹) (Agrawal and Goyal 2013).

    It takes `linucb`'s parameters. Where actions share weights, it picks among 32 draws and reports
    their frequencies.
    """

    name = "lints"
    conformance = ("lints", "lints(scope=user)", "lints(scope=cluster, clusters=2)", "lints(scope=global)")

    def members(self) -> list[Member]:
        if self.scope == "action":
            return [Member(self, self.recipe(), Thompson.gaussian(self.alpha))]
        return [Member(self, replace(self.recipe(), draw_scale=self.alpha), Given(rank_by_chance=False))]
