"""Put an evaluation into words: whether a policy would have done better, and how sure that is."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from armwise.evaluation.estimators import lead
from armwise.evaluation.findings import Finding
from armwise.evaluation.intervals import Estimate
from armwise.evaluation.survey import Survey

_WORTH_KNOWING = 0.1  # a lift, as a share of the logged reward
_POWER = NormalDist().inv_cdf(0.8)
_TOO_FEW_TO_RANK = 200
_FEWEST_EVENTS = 30  # effective ones; with fewer, an interval is itself a guess
_MEND = "More of the same data is unlikely to help: name each event's candidates, or log with more exploration."


class Wording:
    """Figures to a precision that suits one log's rewards."""

    def __init__(self, survey: Survey) -> None:
        self.logged = survey.mean_reward
        scale = abs(self.logged) or max(-survey.least, survey.most) / 100 or 0.01
        noise = math.sqrt(survey.variance / survey.events) or scale
        decimals = max(2 - math.floor(math.log10(scale)), -math.floor(math.log10(noise)), 0)
        self._form = f",.{decimals}f" if decimals <= 8 and scale < 1e12 else ".3g"

    def number(self, value: float) -> str:
        return f"{value:z{self._form}}"

    def lift(self, lift: Estimate) -> str:
        """As a share of the logged reward, where that is positive."""
        width = (lift.high - lift.low) / (self.logged or 1)
        share = ",.0%" if width > 0.1 else ",.1%"
        mean, low, high = (
            f"{end / self.logged:+z{share}}" if self.logged > 0 else f"{end:+z{self._form}}" for end in lift
        )
        return mean if low == high else f"{mean} ({low} to {high})"


def verdict(findings: Sequence[Finding], survey: Survey) -> str:
    """From one estimator's findings, best first."""
    words, estimated = Wording(survey), [finding for finding in findings if not finding.obstacle]
    if not estimated:
        return " ".join(f"No estimate for {finding.policy}: {finding.obstacle}." for finding in findings) + f" {_MEND}"
    if survey.least == survey.most:
        return f"Cannot tell: every reward in the log is {survey.most:g}, so no choice did better than another."
    sound = [finding for finding in estimated if not finding.doubt]
    if winners := [finding for finding in sound if is_better(finding)]:
        return _win(winners[0], sound, words)
    undecided = [finding for finding in sound if finding.lift.high > 0 and not finding.tally.is_the_logger]
    if undecided:
        return f"{_open_question(undecided[0], words)} {_more_data(undecided, survey, len(findings))}"
    if unknown := [finding for finding in findings if finding.obstacle or finding.doubt]:
        first = unknown[0]
        return f"Cannot tell whether {first.policy} would have done better: {first.obstacle or first.doubt}. {_MEND}"
    best = sound[0]
    if best.tally.is_the_logger:
        return f"No policy here would have beaten the logged one, which chooses just as {best.policy} does."
    return (
        f"No policy here would have beaten the logged one. The best, {best.policy}, comes to {_against(best, words)}."
    )


def is_better(finding: Finding) -> bool:
    is_sound = not finding.doubt and finding.tally.effective_events >= _FEWEST_EVENTS
    return is_sound and not finding.tally.is_the_logger and bool(0 < finding.lift.low < finding.lift.high)


def _against(finding: Finding, words: Wording) -> str:
    return (
        f"{words.number(finding.value.mean)} per event against {words.number(words.logged)}, "
        f"a lift of {words.lift(finding.lift)} by {finding.estimator}"
    )


def _win(best: Finding, sound: Sequence[Finding], words: Wording) -> str:
    said = f"{best.policy} would have earned more than the logged policy: {_against(best, words)}."
    rivals = [finding for finding in sound if finding is not best]
    level = [rival.policy for rival in rivals if lead(best.runs, rival.runs, best.estimator, len(rivals)).low <= 0]
    if len(level) > 3:
        level = [*level[:2], f"{len(level) - 2} others"]
    return said + (f" The log does not separate it from {' or '.join(level)}." if level else "")


def _open_question(best: Finding, words: Wording) -> str:
    return (
        f"Cannot tell whether a policy would have done better. The best guess, {best.policy}, "
        f"comes to {_against(best, words)}."
    )


def _more_data(undecided: Sequence[Finding], survey: Survey, comparisons: int) -> str:
    """The events at which a lift would show four times in five, if intervals shrink with their root."""
    quantile = NormalDist().inv_cdf(1 - 0.025 / comparisons)

    def needed(finding: Finding, lift: float) -> str:
        # The wider side of an interval allows for missed rewards, and shrinks faster than the root. The narrower one
        # is too narrow where there are hardly any, so the log's own variance stands in for it.
        mean, low, high = finding.lift
        usual = math.sqrt(survey.variance * max(1 / finding.tally.effective_events - 1 / survey.events, 0))
        narrower, wider = sorted(((mean - low) / quantile, (high - mean) / quantile))
        error = min(max(usual, narrower), wider)
        times = max(((quantile + _POWER) * error / lift) ** 2, 2)
        return f"{float(f'{times * survey.events:.2g}'):,.0f} events ({float(f'{times:.2g}'):,.0f}× as many)"

    best, vaguest = undecided[0], max(undecided, key=lambda finding: finding.lift.high - finding.lift.low)
    small = _WORTH_KNOWING * (abs(survey.mean_reward) or survey.most)
    size = f"{_WORTH_KNOWING:.0%}" if survey.mean_reward > 0 else f"{small:.2g}"
    if survey.rewarded < min(_TOO_FEW_TO_RANK, survey.events / 2):
        rewards = "clicks" if survey.has_clicks else "rewarded events"
        few = f"Too few {rewards} ({survey.rewarded}) to rank policies"
        return f"{few}: about {needed(vaguest, small)} would show a lift of {size}."
    if best.tally.effective_events < _FEWEST_EVENTS:
        enough = math.ceil(survey.events * _FEWEST_EVENTS / best.tally.effective_events)
        few = f"It rests on {best.tally.effective_events:.0f} effective events, and a verdict takes {_FEWEST_EVENTS}"
        return f"{few}: at least {enough:,} logged ones."
    if best.lift.mean > small or 0 < best.lift.mean < vaguest.lift.high < small:
        return f"About {needed(best, best.lift.mean)} would show a lift of that size."
    if vaguest.lift.high < small:
        return f"Any gain is below {size}; about {needed(vaguest, vaguest.lift.high / 2)} would show half the largest."
    return f"About {needed(vaguest, small)} would show a lift of {size}."
