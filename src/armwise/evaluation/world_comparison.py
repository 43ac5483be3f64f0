"""What `simulate` returns: every run's figures, a verdict, and the report."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from armwise.bandit import Bandit
from armwise.compiled.arrays import Floats, Floats2, Ints
from armwise.data.worlds.base import World
from armwise.evaluation.comparison import Comparison, bucket_ends
from armwise.evaluation.intervals import Estimate, over_seeds
from armwise.evaluation.play import BEST, EXPECTED, RANDOM, REWARD, TOP
from armwise.report.charts import Line, line_chart
from armwise.report.page import Page, Section


@dataclass(frozen=True)
class Run:
    """One policy on one seed."""

    seed: int
    sums: Floats2  # by bucket of rounds and by the measures in `play`
    ranks: Ints
    bandit: Bandit | None

    @property
    def reward(self) -> float:
        return float(self.sums[:, REWARD].sum())

    @property
    def regret(self) -> float:
        """What the best choices were expected to earn, less what these were."""
        return float((self.sums[:, BEST] - self.sums[:, EXPECTED]).sum())

    @property
    def relative_to_random(self) -> float:
        """NaN where a random choice does not earn a positive amount."""
        baseline = float(self.sums[:, RANDOM].sum())
        return self.reward / baseline if baseline > 0 else np.nan

    @property
    def hits(self) -> Ints:
        """How often the best candidate was ranked within the top 1 to 10."""
        return self.ranks.cumsum()

    def mrr(self, rounds: int) -> Floats:
        """The best candidate's mean reciprocal rank, within the top 1 to 10."""
        return np.asarray((self.ranks / np.arange(1, TOP + 1)).cumsum() / rounds)


@dataclass(frozen=True, repr=False)
class WorldComparison(Comparison):
    """`runs[label]` lists a policy's runs by seed. Intervals are 95%, over seeds."""

    world: World
    runs: dict[str, list[Run]]
    bucket: int
    feedback: str = "bandit"

    @property
    def table(self) -> pl.DataFrame:
        """One row per policy, best first; each figure comes with `_low` and `_high`."""
        rows = [{"policy": label} | _columns(self._estimates[label]) for label in self._best_first()]
        return pl.DataFrame(rows).fill_nan(None)

    @property
    def curves(self) -> pl.DataFrame:
        """Cumulative reward and regret by round, with `_low` and `_high`."""
        frames = []
        for label in self._best_first():
            runs = self.runs[label]
            curves = {name: over_seeds([_running(run, name) for run in runs]) for name in ("reward", "regret")}
            frames.append(pl.DataFrame({"policy": label, "round": self._bucket_ends()} | _columns(curves)))
        return pl.concat(frames).fill_nan(None)

    @property
    def verdict(self) -> str:
        best, *others = self._best_first()
        figures = self._estimates[best]
        relative = figures["relative_to_random"].mean
        earned = f"{figures['reward'].mean:{self._form}}" + ("" if np.isnan(relative) else f", {relative:.2f}× random")
        if not others:
            return f"{best} earned {earned}."
        leads = [
            ours.reward - theirs.reward for ours, theirs in zip(self.runs[best], self.runs[others[0]], strict=True)
        ]
        lead = over_seeds(leads, 1 - 0.05 / len(others))
        if np.isnan(lead.low):
            return f"{best} earned the most ({earned}), but one run cannot tell skill from luck."
        if lead.low > 0:
            return f"{best} earned the most: {earned}. It leads {others[0]} by {lead.text(self._form)}."
        return f"{best} earned the most ({earned}), but these runs cannot tell it from {others[0]}."

    @property
    def title(self) -> str:
        labels = ["simulated"] * self.world.is_simulated + ["full feedback"] * (self.feedback == "full")
        return self.world.name + (f" ({', '.join(labels)})" if labels else "")

    def summary(self) -> pl.DataFrame:
        columns = {
            "reward": ("reward", self._form),
            "regret": ("regret", self._form),
            "× random": ("relative_to_random", ".2f"),
            "hits@1": ("hits_at_1", ",.0f"),
            "MRR@10": ("mrr_at_10", ".3f"),
        }
        rows = []
        for label in self._best_first():
            figures = self._estimates[label]
            cells = {head: figures[name].text(form) for head, (name, form) in columns.items()}
            rows.append({"policy": label} | {head: "–" if "nan" in cell else cell for head, cell in cells.items()})
        return pl.DataFrame(rows)

    def to_dict(self) -> dict[str, Any]:
        return {
            "world": self.world.name,
            "simulated": self.world.is_simulated,
            "feedback": self.feedback,
            "rounds": self.world.rounds,
            "seeds": self._seeds(),
            "verdict": self.verdict,
            "results": self.table.to_dicts(),
        }

    def page(self) -> Page:
        ends, labels, depths = self._bucket_ends(), self._best_first(), np.arange(1, TOP + 1)
        sizes = np.diff(ends, prepend=0)

        def chart(x: Any, x_title: str, y_title: str, measure: Any) -> Any:
            lines = [Line(label, x, *over_seeds([measure(run) for run in self.runs[label]])) for label in labels]
            return line_chart(lines, x_title, y_title)

        curves = [
            chart(ends, "round", "expected reward per round", lambda run: run.sums[:, EXPECTED] / sizes),
            chart(ends, "round", "cumulative reward", lambda run: _running(run, "reward")),
            chart(ends, "round", "cumulative regret", lambda run: _running(run, "regret")),
        ]
        ranking = [
            chart(depths, "k", "hits in the top k", lambda run: run.hits),
            chart(depths, "k", "MRR at k", lambda run: run.mrr(self.world.rounds)),
        ]
        method = (
            f"{self.world.description} {self.world.rounds:,} rounds, {len(self._seeds())} seeds; every policy "
            "met the same draws. Intervals and bands are 95%, over seeds."
        )
        terms = "Regret is the expected reward lost against always showing the best candidate."
        hits = "A hit is the best candidate ranked within the top k; MRR is the mean of 1/rank, 0 beyond k."
        sections = [
            Section("Results", terms, tables=[self.summary()]),
            Section("Learning curves", charts=curves),
            Section("Ranking", hits, charts=ranking),
        ]
        return Page(f"Policies on {self.title}", self.verdict, [method], sections)

    def _seeds(self) -> list[int]:
        return [run.seed for run in next(iter(self.runs.values()))]

    def _best_first(self) -> list[str]:
        return sorted(self.runs, key=lambda label: -sum(run.reward for run in self.runs[label]))

    def _bucket_ends(self) -> Ints:
        return bucket_ends(self.bucket, self.world.rounds)

    @functools.cached_property
    def _estimates(self) -> dict[str, dict[str, Estimate]]:
        return {label: _estimates(runs, self.world.rounds) for label, runs in self.runs.items()}

    @property
    def _form(self) -> str:
        """Whole numbers, unless the rewards are so small that they would say nothing."""
        largest = max(abs(figures["reward"].mean) for figures in self._estimates.values())
        return ",.0f" if largest >= 100 or self.world.has_clicks else ".3g"


def _estimates(runs: list[Run], rounds: int) -> dict[str, Estimate]:
    figures = {name: [getattr(run, name) for run in runs] for name in ("reward", "regret", "relative_to_random")}
    for name, by_run in (("hits", [run.hits for run in runs]), ("mrr", [run.mrr(rounds) for run in runs])):
        figures |= {f"{name}_at_{k + 1}": [values[k] for values in by_run] for k in range(TOP)}
    means, lows, highs = (column.tolist() for column in over_seeds(np.transpose(list(figures.values()))))
    return dict(zip(figures, map(Estimate, means, lows, highs), strict=True))


def _columns(estimates: dict[str, Estimate]) -> dict[str, Any]:
    return {head: value for name, estimate in estimates.items() for head, value in estimate.columns(name).items()}


def _running(run: Run, name: str) -> Floats:
    return (run.sums[:, REWARD] if name == "reward" else run.sums[:, BEST] - run.sums[:, EXPECTED]).cumsum()
