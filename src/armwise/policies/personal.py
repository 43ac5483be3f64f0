"""Policies that learn each user's taste: AdaLinUCB, and the two baselines of its paper that share what they learn."""

import numbers
from dataclasses import dataclass, field

from armwise.explorers.ucb import UpperBound
from armwise.models.colin import CoLinRecipe
from armwise.models.hybrid import HybridRecipe, LocalScope
from armwise.models.preference_filter import FilterRecipe
from armwise.policies.base import Member, register
from armwise.policies.linear import RidgePolicy
from armwise.policies.text import LONGEST_TEXT

LONGEST_WINDOW = 100_000
MOST_CLUSTERS = 5_000
LONGEST_EMBEDDING = 100


@dataclass(frozen=True, repr=False)
class _Optimistic(RidgePolicy):
    alpha: float = 0.3
    ridge: float = 0.3


@register
class AdaLinUCB(_Optimistic):
    """LinUCB per user, seen through a preference filter that is learned on a sliding window.

    With M = σ(xxᵀ) ⊙ W ⊙ A⁻¹ the score is xᵀMb + alpha·√(xᵀMx). After `every` events of a user, W takes one
    gradient step on that user's last `window` trials; `user_windows` gives named users other sizes.
    `learning_rate=0` freezes W at ones, and with `sigmoid=False` as well it is `linucb(scope=user)`.
    It has no regret bound, and expects item features of about unit size.
    """

    window: int = 15
    learning_rate: float = 0.03
    every: int = 1
    user_windows: dict[str | int, int] | None = field(default=None, hash=False)
    sigmoid: bool = True

    name = "adalinucb"
    conformance = ("adalinucb", "adalinucb(alpha=0.5, ridge=2, window=4, every=2, user_windows={3: 9})")

    def check(self) -> None:
        super().check()
        self.require(1 <= self.window <= LONGEST_WINDOW, "window", f"between 1 and {LONGEST_WINDOW:,}")
        self.require(0 <= self.learning_rate <= 1e6, "learning_rate", "between 0 and 1e6")
        self.require(self.every >= 1, "every", "at least 1")
        if self.user_windows is None:
            return
        self.require(isinstance(self.user_windows, dict), "user_windows", "like {'u7': 30}")
        for user, size in self.user_windows.items():
            if not (isinstance(user, str) or _is_whole(user)) or not (_is_whole(size) and 1 <= size <= LONGEST_WINDOW):
                raise ValueError(
                    f"adalinucb: user_windows must map ids to sizes between 1 and {LONGEST_WINDOW:,}, "
                    f"not {user!r:.60} to {size!r:.60}"
                )
        object.__setattr__(self, "user_windows", {str(user): int(size) for user, size in self.user_windows.items()})
        if len(self.text(whole=True)) > LONGEST_TEXT:
            raise ValueError(f"adalinucb: user_windows must fit in {LONGEST_TEXT:,} characters: list fewer users")

    def members(self) -> list[Member]:
        special = tuple((str(user), size) for user, size in (self.user_windows or {}).items())
        recipe = FilterRecipe(self.ridge, self.window, special, self.learning_rate, self.every, self.sigmoid)
        return [Member(self, recipe, UpperBound(self.alpha))]


@register
class HybridLinUCB(_Optimistic):
    """LinUCB with shared coefficients plus each user's or each action's own (Li et al. 2010, Algorithm 2).

    The shared ones weigh item × context features. With `embedding` above 0 those are crossed with that many
    coordinates of the user in the friend graph as well, so that what is shared may vary over the graph.
    """

    scope: LocalScope = "user"
    embedding: int = 0

    name = "hybrid_linucb"
    conformance = ("hybrid_linucb(embedding=2)", "hybrid_linucb(alpha=0.5, ridge=2, scope=action)")

    def check(self) -> None:
        super().check()
        self.require(0 <= self.embedding <= LONGEST_EMBEDDING, "embedding", f"between 0 and {LONGEST_EMBEDDING}")

    @property
    def needs_graph(self) -> bool:
        return self.embedding > 0

    def members(self) -> list[Member]:
        return [Member(self, HybridRecipe(self.ridge, self.scope, self.embedding), UpperBound(self.alpha))]


@register
class CoLin(_Optimistic):
    """LinUCB in which befriended clusters of users shape each other's rewards (Wu et al. 2016).

    The friend graph is cut into `clusters` groups; with at least as many as it has users, each user is one.
    Users outside it share one further group. Time and memory grow with (clusters × features)².
    """

    clusters: int = 50

    name = "colin"
    conformance = ("colin(clusters=2)",)

    def check(self) -> None:
        super().check()
        self.require(1 <= self.clusters <= MOST_CLUSTERS, "clusters", f"between 1 and {MOST_CLUSTERS:,}")

    @property
    def needs_graph(self) -> bool:
        return True

    def members(self) -> list[Member]:
        return [Member(self, CoLinRecipe(self.ridge, self.clusters), UpperBound(self.alpha))]


def _is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)
