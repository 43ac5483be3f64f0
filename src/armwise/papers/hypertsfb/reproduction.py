"""Run the experiments, and gather them into a report and CSV tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from armwise.checks import whole_number
from armwise.evaluation.grid import Progress, part_of, seeds_from
from armwise.evaluation.intervals import Estimate, over_seeds
from armwise.papers.hypertsfb import sources
from armwise.papers.hypertsfb.exhibits import formatted, relative_ctr, sections, time_buckets, top_shares
from armwise.papers.hypertsfb.runs import ENSEMBLES, POLICIES, Outcome
from armwise.papers.hypertsfb.sources import Folder
from armwise.papers.result import PaperResult
from armwise.report.page import Page, Section

_CLOSE = 4.0  # percent below the best base policy


@dataclass(frozen=True, repr=False)
class Reproduction(PaperResult):
    outcomes: list[Outcome]
    seeds: range
    is_quick: bool

    @property
    def title(self) -> str:
        return "The HyperTSFB paper: relative CTR" + " (quick run)" * self.is_quick

    @property
    def verdict(self) -> str:
        if self.is_quick:
            return "A quick run shows that everything works; it is too short to judge the paper's claims."
        close = [_gap(one, "hypertsfb").mean >= -_CLOSE for one in self.outcomes]
        ordered = [one.mean("hypertsfb") > one.mean("hyperts") > one.mean("hyper_random") for one in self.outcomes]
        return (
            f"HyperTSFB comes within {_CLOSE:.0f}% of the best base policy in hindsight {self._where(close)}. "
            f"The paper's order (HyperTSFB, HyperTS, HyperRandom) holds {self._where(ordered)}."
        )

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {
            exhibit.__name__: pl.concat(
                exhibit(one).select(pl.lit(one.title).alias("data"), pl.all())
                for one in self.outcomes
                if one.paper or exhibit is relative_ctr
            )
            for exhibit in (relative_ctr, time_buckets, top_shares)
        }

    def summary(self) -> pl.DataFrame:
        """The best base policy and the ensembles on each data set."""
        rows = [
            {"data": one.title, "best base policy": one.best_base, "its CTR": one.mean(one.best_base)}
            | {policy: one.mean(policy) for policy in (*ENSEMBLES, "auto")}
            | {f"{policy} vs best, %": _gap(one, policy).text(".1f") for policy in ("hypertsfb", "auto")}
            for one in self.outcomes
        ]
        return formatted(pl.DataFrame(rows), "{:.3f}").rename({"hyper random": "hyper_random"})

    def summaries(self) -> dict[str, pl.DataFrame]:
        headed = {
            f"Table 1: {one.title}, beside the paper's {one.paper.data} data": relative_ctr(one)
            for one in self.outcomes
            if one.paper
        }
        tables = {head: formatted(table.drop("paper_min", "paper_max"), "{:.3f}") for head, table in headed.items()}
        return tables | super().summaries()

    def to_dict(self) -> dict[str, Any]:
        data = [
            {"name": one.name, "simulated": one.is_simulated, "events": one.events, "bucket": one.bucket}
            | {"method": one.method, "best_base": one.best_base}
            for one in self.outcomes
        ]
        tables = {name: table.to_dicts() for name, table in self.tables.items() if name != "time_buckets"}
        return {"quick": self.is_quick, "seeds": list(self.seeds), "verdict": self.verdict, "data": data} | tables

    def page(self) -> Page:
        notes = [f"{len(self.seeds)} runs of each policy. The paper's LinUCB is logistic_ucb; auto is armwise's own."]
        if any(one.is_simulated for one in self.outcomes):
            notes.append(
                "On simulated data only the order of policies can be compared with the paper, not the figures."
            )
        terms = "Click rates relative to random. Gaps are paired by run, with 95% intervals."
        exhibits = [section for one in self.outcomes for section in sections(one)]
        return Page(self.title, self.verdict, notes, [Section("Summary", terms, [self.summary()]), *exhibits])

    def _where(self, holds: list[bool]) -> str:
        failing = [one.title for one, held in zip(self.outcomes, holds, strict=True) if not held]
        simulated = sum(one.is_simulated for one in self.outcomes)
        count = f"on {sum(holds)} of {len(holds)} data sets" + f" ({simulated} are simulated)" * (simulated > 1)
        return count + (f", but not on {', '.join(failing)}" if failing and any(holds) else "")


def _gap(outcome: Outcome, policy: str) -> Estimate:
    ours, best = (outcome.relative[POLICIES.index(one)] for one in (policy, outcome.best_base))
    return over_seeds(100 * (ours - best) / np.mean(best))


def reproduce(
    yahoo: Folder | None = None,
    kdd: Folder | None = None,
    uci: Folder | None = None,
    *,
    quick: bool = False,
    runs: int | None = None,
    rounds: int | None = None,
    logged: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Rerun the paper. A simulated stand-in takes the place of each data set that is not given.

    Args:
        uci: A folder of labelled UCI tables to run as well.
        quick: A few thousand events and two runs, to see that everything works.
        runs: How many seeds, counted up from `seed`; ten unless the run is quick.
        rounds: The length of the stand-ins; 200,000 unless the run is quick.
        logged: Replay this many logged events of the news stand-in, instead of playing it live.
    """
    seeds = seeds_from(seed, (2 if quick else 10) if runs is None else runs)
    rounds = (5_000 if quick else 200_000) if rounds is None else whole_number("rounds", rounds, 100)
    logged = None if logged is None else whole_number("logged", logged, 1_000)
    if yahoo is not None and logged is not None:
        raise ValueError("logged sizes the news stand-in, which real Yahoo data replaces: give one of the two")
    tables = [] if uci is None else sources.labelled_tables(uci, quick)
    experiments = [sources.news(yahoo, rounds, logged, quick), sources.ads(kdd, rounds, quick), *tables]
    outcomes = [
        experiment(seeds, workers, part_of(progress, done / len(experiments), (done + 1) / len(experiments)))
        for done, experiment in enumerate(experiments)
    ]
    return Reproduction(outcomes, seeds, quick)
