"""Policies over policies (Tang, Jiang, Li and Li 2014)."""

from dataclasses import dataclass

from armwise.ensembles.base import Mixer
from armwise.ensembles.hyperts import OwnFeedbackMixer
from armwise.ensembles.hypertsfb import SharedFeedbackMixer
from armwise.ensembles.uniform import UniformMixer
from armwise.models.base import Setting
from armwise.policies.base import REGISTRY, Member, Policy, register, suggestion
from armwise.policies.baselines import Random
from armwise.policies.custom import PolicyLike, as_policy
from armwise.policies.logistic import TS, TSNR, EpochGreedy, EpsilonGreedy, LogisticUCB, Softmax

MAX_MEMBERS = 500
PAPER_POLICIES: tuple[Policy, ...] = (
    Random(),
    *map(EpsilonGreedy, (0.0, 0.01, 0.1, 0.3, 0.5)),
    *map(LogisticUCB, (0.01, 0.1, 0.3)),
    *map(Softmax, (0.01, 0.1, 1.0)),
    *map(EpochGreedy, (5, 10, 100, 500)),
    *map(TS, (0.01, 0.1, 1.0, 10.0)),
    *map(TSNR, (0.01, 0.1, 1.0, 10.0)),
)


@dataclass(frozen=True, repr=False)
class EnsemblePolicy(Policy):
    policies: tuple[Policy, ...] = ()

    unnamed = "policies"

    def check(self) -> None:
        object.__setattr__(self, "policies", tuple(map(as_policy, self.policies)) or PAPER_POLICIES)
        if not 2 <= len(self.policies) <= MAX_MEMBERS:
            raise ValueError(
                f"{self.name} takes 2 to {MAX_MEMBERS} policies, or none for the paper's 24, not {len(self.policies)}"
            )
        for policy in self.policies:
            if isinstance(policy, EnsemblePolicy):
                raise ValueError(f"{self.name} cannot hold the ensemble {policy.name}: list its members instead")

    def members(self) -> list[Member]:
        return [member for policy in self.policies for member in policy.members()]

    @property
    def clicks_only(self) -> bool:
        return True

    @property
    def needs_graph(self) -> bool:
        return any(policy.needs_graph for policy in self.policies)

    def text(self, *, whole: bool = False) -> str:
        if whole or self.policies != PAPER_POLICIES:
            return super().text(whole=whole)
        return f"{self.name}(floor={self.floor})" if self.floor else self.name


@register
class HyperRandom(EnsemblePolicy):
    """An ensemble that hands each decision to a random member, which alone learns from it."""

    name = "hyper_random"
    conformance = ("hyper_random(linucb, lints)",)

    @property
    def clicks_only(self) -> bool:
        return any(policy.clicks_only for policy in self.policies)

    def mixer(self, setting: Setting) -> Mixer:
        return UniformMixer(len(self.policies))


@register
class HyperTS(EnsemblePolicy):
    """An ensemble that picks a member by Thompson sampling; only that member learns from the decision."""

    name = "hyperts"
    conformance = ("hyperts(epsilon_greedy(0.1), tsnr(10), linucb(scope=cluster, clusters=2, floor=0.1))",)

    def mixer(self, setting: Setting) -> Mixer:
        return OwnFeedbackMixer(len(self.policies), setting.seed)


@register
class HyperTSFB(EnsemblePolicy):
    """An ensemble that picks a member by Thompson sampling; every member learns from every decision.

    An action tells members apart only from its 30th click on, so with thousands of rarely shown actions
    the members keep equal shares.
    """

    name = "hypertsfb"

    def mixer(self, setting: Setting) -> Mixer:
        return SharedFeedbackMixer(len(self.policies), setting.seed)


def ensemble(kind: str, *members: PolicyLike, floor: float = 0.0) -> Policy:
    """An ensemble over policy text and objects, as in `ensemble("hypertsfb", "auto", MyPolicy())`."""
    kinds = {name: found for name, found in REGISTRY.items() if issubclass(found, EnsemblePolicy)}
    if not isinstance(kind, str) or kind not in kinds:
        raise ValueError(f"there is no ensemble {kind!r:.60}: {suggestion(str(kind), list(kinds))}")
    return kinds[kind](tuple(map(as_policy, members)), floor=floor)
