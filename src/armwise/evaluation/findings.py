"""What each estimator found for each policy, and which estimator leads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from armwise.compiled.arrays import Floats2
from armwise.evaluation.estimators import Estimator, Stakes, Tally, estimate
from armwise.evaluation.intervals import NO_ESTIMATE, Estimate
from armwise.evaluation.survey import Survey

_ONLINE = "What would it have earned live, learning only from its own choices?"
_TRAINED = "What would it have earned, trained on the log up to each event?"
FROZEN_QUESTION = "What would it have earned as it is, learning nothing more?"
QUESTIONS: dict[Estimator, str] = {"replay": _ONLINE, "dr": _TRAINED, "snips": _TRAINED, "ips": _TRAINED}
METHODS: dict[Estimator, str] = {
    "replay": "Keeps the events in which the policy picks what was shown.",
    "dr": "Doubly robust: a reward model, corrected by importance weights.",
    "snips": "Self-normalised: weighted rewards over the sum of the weights.",
    "ips": "Inverse propensity: weighted rewards over the number of events.",
}

_SLACK = 0.1  # how far the mean weight may be from 1
_LEAST_COVERED = 0.5
_FEW_EVENTS = 100
_REWARDS_TO_LEARN_FROM = 300


@dataclass(frozen=True)
class Finding:
    policy: str
    estimator: Estimator
    runs: Sequence[Tally]
    tally: Tally
    curve: Floats2  # the value, its low and its high end, by bucket
    value: Estimate = NO_ESTIMATE
    lift: Estimate = NO_ESTIMATE
    obstacle: str | None = None  # why there is no estimate
    doubt: str | None = None  # why the estimate cannot carry a verdict

    @classmethod
    def of(
        cls,
        policy: str,
        estimator: Estimator,
        runs: Sequence[Tally],
        curve: Floats2,
        stakes: Stakes,
        comparisons: int,
        obstacle: str | None = None,
    ) -> "Finding":
        tally, doubt = Tally.mean_of(runs), None
        mean, noise = tally.mean_weight, 3 * tally.mean_weight_noise
        if not obstacle and not tally.squares:
            obstacle = "none of its choices matches what the log showed"
        if not obstacle and mean + noise < _LEAST_COVERED:
            obstacle = f"the log covers only {mean:.0%} of its choices"
        if obstacle:
            return cls(policy, estimator, runs, tally, np.full_like(curve, np.nan), obstacle=obstacle)
        if mean + noise < 1 - _SLACK:
            doubt = f"the log covers only {mean:.0%} of its choices"
        elif mean - noise > 1 + _SLACK and estimator in ("ips", "dr"):
            doubt = f"its weights average {mean:.2f} instead of 1, so the probabilities do not fit the candidates"
        return cls(policy, estimator, runs, tally, curve, *estimate(runs, estimator, stakes, comparisons), doubt=doubt)


def leading_estimator(findings: Sequence[Finding], survey: Survey) -> Estimator:
    """Judged by the weights and the log's size, never by how well a policy comes out."""
    offered = {finding.estimator for finding in findings}
    if len(offered) == 1:
        return offered.pop()
    replays = [finding.tally for finding in findings if finding.estimator == "replay"]
    weighted = [finding.tally for finding in findings if finding.estimator == "snips" and not finding.obstacle]
    if len(replays) == len({finding.policy for finding in findings}) and survey.rarest >= 0.5:
        kept = max(tally.effective_events for tally in replays)
        if kept * survey.rewarded / survey.events >= _REWARDS_TO_LEARN_FROM:
            return "replay"
    # Doubly robust leans on its model where weights are few or off; SNIPS stays within the rewards seen.
    is_shaky = any(abs(tally.mean_weight - 1) > _SLACK or tally.effective_events < _FEW_EVENTS for tally in weighted)
    return "snips" if is_shaky else "dr"
