"""The default policy."""

from armwise.explorers.soft_ucb import SoftUpperBound
from armwise.models.auto.model import AutoRecipe
from armwise.policies.base import Member, Policy, register


@register
class Auto(Policy):
    """The default: raw features, any reward, nothing to tune.

    Bayesian regressions with different priors all learn from every event and are weighed by their recent
    losses. It explores by their uncertainty, and keeps a floor of 0.1% to 1% uniform draws so that its logs
    can evaluate other policies. It is a heuristic without a regret bound; docs/auto.md has the formulas.
    """

    name = "auto"

    def members(self) -> list[Member]:
        return [Member(self, AutoRecipe(), SoftUpperBound())]
