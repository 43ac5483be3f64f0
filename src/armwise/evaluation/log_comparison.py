"""What `evaluate` returns: every estimator's figures, a verdict, and the report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.data.logs.base import Log
from armwise.evaluation.comparison import Comparison, bucket_ends
from armwise.evaluation.estimators import Estimator
from armwise.evaluation.findings import FROZEN_QUESTION, METHODS, QUESTIONS, Finding
from armwise.evaluation.propensities import Source
from armwise.evaluation.survey import Survey
from armwise.evaluation.verdict import Wording, is_better, verdict
from armwise.report.charts import Chart, Line, Range, line_chart, range_chart
from armwise.report.page import Page, Section

_RESTS_ON = {
    "logged": "",
    "uniform": " This rests on your word that the logger chose uniformly among the candidates.",
    "estimated": (
        " This rests on estimated probabilities: it holds only if the logger chose by nothing but the log's "
        "columns, and the intervals leave that doubt out."
    ),
}


@dataclass(frozen=True, repr=False)
class LogComparison(Comparison):
    """Values are rewards per event. Intervals are 95%; those of the lifts hold for all policies at once."""

    log: Log
    survey: Survey
    bucket: int
    probabilities: Source
    findings: Sequence[Finding]
    estimator: Estimator  # the one that leads
    assumptions: Sequence[str]
    frozen: Collection[str]  # the trained policies that learn nothing here
    flattered: Sequence[str]  # those that seem to have been trained on this log

    @property
    def title(self) -> str:
        labels = ["simulated"] * self.log.is_simulated + [f"{self.survey.events:,} events"]
        labels += [f"{self.probabilities} probabilities"] * (self.probabilities != "logged")
        return f"{self.log.name} ({', '.join(labels)})"

    @property
    def verdict(self) -> str:
        leading = self._by(self.estimator)
        said = verdict(leading, self.survey)
        if self.estimator == "replay" and not any(map(is_better, leading)):
            for trained in [finding for finding in self._by("snips") if is_better(finding)][:1]:
                lift = Wording(self.survey).lift(trained.lift)
                said += f" Trained on the log first, {trained.policy} does earn more: {lift} by snips."
        if self.flattered:
            said += (
                f" But {' and '.join(self.flattered)} may have been trained on this very log: score it on new events."
            )
        return said + _RESTS_ON[self.probabilities]

    @property
    def notes(self) -> list[str]:
        """What the figures assume, and which of them not to trust."""
        faults = [
            f"No estimate for {finding.policy}: {finding.obstacle}."
            if finding.obstacle
            else f"Do not rely on the figures for {finding.policy}: {finding.doubt}."
            for finding in self._by(self.estimator)
            if finding.obstacle or finding.doubt
        ]
        if self.estimator != "ips":
            inflated = [finding for finding in self._by("ips") if finding.doubt and finding.tally.mean_weight > 1]
            faults += [f"Do not rely on ips or dr for {finding.policy}: {finding.doubt}." for finding in inflated]
        return [*self.assumptions, *faults]

    @property
    def table(self) -> pl.DataFrame:
        """One row per estimator and policy: the leading estimator first, and the best policy first within each."""
        rows = [
            {"policy": finding.policy, "estimator": finding.estimator}
            | dict(zip(("value", "low", "high"), finding.value, strict=True))
            | finding.lift.columns("lift")
            | {
                "effective_events": finding.tally.effective_events,
                "matched_events": round(finding.tally.matched),
                "largest_weight": finding.tally.largest,
                "mean_weight": finding.tally.mean_weight,
                "question": FROZEN_QUESTION if finding.policy in self.frozen else QUESTIONS[finding.estimator],
                "problem": finding.obstacle or finding.doubt,
            }
            for finding in self._ordered()
        ]
        return pl.DataFrame(rows, schema_overrides={"problem": pl.String}).fill_nan(None)

    @property
    def curves(self) -> pl.DataFrame:
        """Each estimate and its interval as the log goes on, averaged over the seeds."""
        frames = [
            pl.DataFrame(
                {"policy": finding.policy, "estimator": finding.estimator, "events": self._bucket_ends()}
                | dict(zip(("value", "low", "high"), finding.curve, strict=True))
            )
            for finding in self._ordered()
        ]
        return pl.concat(frames).fill_nan(None)

    def summary(self) -> pl.DataFrame:
        words = Wording(self.survey)
        rows = [
            {
                "policy": finding.policy,
                "estimator": finding.estimator,
                "reward per event": "no estimate" if finding.obstacle else words.number(finding.value.mean),
                "95% interval": "–" if finding.obstacle else " to ".join(map(words.number, finding.value[1:])),
                "lift over the log": "–" if finding.obstacle else words.lift(finding.lift),
                "effective events": f"{finding.tally.effective_events:,.0f}",
                "largest weight": f"{finding.tally.largest:,.1f}",
            }
            for finding in self._ordered()
        ]
        return pl.DataFrame(rows)

    def summaries(self) -> dict[str, pl.DataFrame]:
        """Each estimator's part of the summary, under the question that it answers."""
        summary = self.summary()
        return {self._heading(name): summary.filter(estimator=name).drop("estimator") for name in self._estimators()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "log": self.log.name,
            "simulated": self.log.is_simulated,
            "events": self.survey.events,
            "rewarded_events": self.survey.rewarded,
            "logged_reward": self.survey.mean_reward,
            "probabilities": self.probabilities,
            "leading_estimator": self.estimator,
            "verdict": self.verdict,
            "columns": dict(self.log.reading),
            "notes": self.notes,
            "results": self.table.to_dicts(),
        }

    def page(self) -> Page:
        tables, logged = self.summaries(), Wording(self.survey).number(self.survey.mean_reward)
        sections = [
            Section(
                self._heading(estimator),
                METHODS[estimator],
                tables=[tables[self._heading(estimator)]],
                # The two other weighted estimators would draw nearly the same picture again.
                charts=self._charts(estimator) if estimator in (self.estimator, "replay") else (),
            )
            for estimator in self._estimators()
        ]
        if self.log.reading:
            columns = pl.DataFrame(list(self.log.reading), schema=["column", "read as"], orient="row")
            sections.append(Section("How the log was read", tables=[columns]))
        method = (
            f"The logged policy earned {logged} per event. Effective events are how many unweighted ones would tell "
            "as much. Intervals are 95%; those of the lifts hold for all the policies at once."
        )
        return Page(f"Policies on {self.title}", self.verdict, [method, *self.notes], sections)

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *map(self._heading, self._estimators()), *self.notes])

    def _heading(self, estimator: Estimator) -> str:
        question = FROZEN_QUESTION if all(one.policy in self.frozen for one in self.findings) else QUESTIONS[estimator]
        return f"{estimator}{' (leads)' * (estimator == self.estimator)}: {question}"

    def _charts(self, estimator: Estimator) -> list[Chart]:
        # One order for all estimators, so that a policy keeps its colour.
        findings = [finding for finding in self.findings if finding.estimator == estimator]
        ends, logged = self._bucket_ends(), self.survey.mean_reward
        late = slice(len(ends) // 10, None)  # the first intervals are so wide that they would flatten the rest
        lines = [Line(finding.policy, ends[late], *finding.curve[:, late]) for finding in findings]
        ranges = [Range(finding.policy, *finding.value) for finding in findings]
        return [
            range_chart(ranges, "reward per event", mark=("logged", logged)),
            line_chart(lines, "logged events", "estimate so far"),
        ]

    def _estimators(self) -> list[Estimator]:
        offered = {finding.estimator for finding in self.findings}
        return [name for name in dict.fromkeys((self.estimator, *QUESTIONS)) if name in offered]

    def _by(self, estimator: Estimator) -> list[Finding]:
        findings = [finding for finding in self.findings if finding.estimator == estimator]
        return sorted(findings, key=lambda finding: np.inf if finding.obstacle else -finding.value.mean)

    def _ordered(self) -> list[Finding]:
        return [finding for estimator in self._estimators() for finding in self._by(estimator)]

    def _bucket_ends(self) -> Ints:
        return bucket_ends(self.bucket, self.survey.events)
