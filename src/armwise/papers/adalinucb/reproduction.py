"""Run every experiment, and gather the findings into a report and CSV tables."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from armwise.data.worlds.hetrec import Location, hetrec_worlds
from armwise.data.worlds.tagging import Negatives
from armwise.evaluation.grid import Progress, part_of, seeds_from
from armwise.papers.adalinucb.filters import inspect_filters
from armwise.papers.adalinucb.findings import NO, RULE, SMALLER, UNCLEAR, YES, Findings
from armwise.papers.adalinucb.pretraining import pretrain
from armwise.papers.adalinucb.rewards import compare
from armwise.papers.adalinucb.statistics import describe_data
from armwise.papers.adalinucb.study import ALPHA, RIDGE, Study
from armwise.papers.adalinucb.timing import time_policies
from armwise.papers.adalinucb.windows import sweep_windows
from armwise.papers.result import PaperResult
from armwise.report.page import Page, Section

QUICK_VISITS = 4_000
# In the report's order, each with its rough share of the time.
_EXPERIMENTS = (
    (describe_data, 0.0),
    (compare, 0.27),
    (pretrain, 0.04),
    (sweep_windows, 0.48),
    (time_policies, 0.14),
    (inspect_filters, 0.07),
)


@dataclass(frozen=True, repr=False)
class Reproduction(PaperResult):
    """The findings on each data set."""

    studies: list[Study]
    findings: list[Findings]

    @property
    def title(self) -> str:
        names = " and ".join(study.world.name for study in self.studies)
        return f"The AdaLinUCB paper on {names}" + " (quick run)" * self.studies[0].is_quick

    @property
    def verdict(self) -> str:
        if self.studies[0].is_quick:
            return "A quick run shows that everything works; it has too few visits to judge the paper's claims."
        return " ".join(_verdict(study, found) for study, found in zip(self.studies, self.findings, strict=True))

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        parts: dict[str, list[pl.DataFrame]] = {}
        for study, found in zip(self.studies, self.findings, strict=True):
            claims = pl.DataFrame([claim._asdict() for claim in found.claims])
            claims = claims.with_columns(holds=pl.lit("not judged")) if study.is_quick else claims
            for name, table in ({"claims": claims} | found.tables).items():
                parts.setdefault(name, []).append(table.select(pl.lit(study.world.name).alias("data"), pl.all()))
        return {name: pl.concat(tables, how="vertical_relaxed").fill_nan(None) for name, tables in parts.items()}

    def summary(self) -> pl.DataFrame:
        """The claims, and whether each holds."""
        claims = self.tables["claims"]
        if len(self.studies) > 1:
            claims = claims.with_columns(claim=pl.format("{}: {}", "data", "claim"))
        return claims.drop("data")

    def to_dict(self) -> dict[str, Any]:
        tables = self.tables
        return {
            "quick": self.studies[0].is_quick,
            "visits": {study.world.name: study.world.rounds for study in self.studies},
            "seeds": list(self.studies[0].seeds),
            "verdict": self.verdict,
        } | {name: table.to_dicts() for name, table in tables.items() if name == "claims" or "total" in name}

    def page(self) -> Page:
        visits = " and ".join(f"{study.world.rounds:,} visits of {study.world.name}" for study in self.studies)
        method = (
            f"{visits}, on {len(self.studies[0].seeds)} seeds; every policy met the same draws. Ridge {RIDGE}, "
            f"learning rate 0.03, window 15 and 50 clusters are the paper's. The bonus alpha = {ALPHA} is our "
            "choice. Intervals and bands are 95%, over seeds."
        )
        text = f"AdaLinUCB has full feedback, as in the paper, unless a row says otherwise. {RULE}"
        sections = [Section("What reproduces", text, [self.summary()])]
        for study, found in zip(self.studies, self.findings, strict=True):
            prefix = f"{study.world.name}, " * (len(self.studies) > 1)
            sections += [replace(section, title=prefix + section.title) for section in found.sections]
        return Page(self.title, self.verdict, [method], sections)


def reproduce(
    data: Location | None = None,
    *,
    quick: bool = False,
    runs: int | None = None,
    seed: int = 0,
    negatives: Negatives = "uniform",
    workers: int | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Rerun the paper on the data sets in a folder or zip; without one, both are downloaded.

    Args:
        quick: A few thousand visits and three seeds, to see that everything works.
        runs: How many seeds, counted up from `seed`; five unless the run is quick.
        negatives: `"popular"` draws the other candidates by popularity, which is harder than the paper's protocol.
    """
    seeds = seeds_from(seed, (3 if quick else 5) if runs is None else runs)
    studies = [Study(world, seeds, workers, quick) for world in hetrec_worlds(data, negatives)]
    findings, done = [], 0.0
    for study in studies:
        if quick:
            study.world.rounds = min(study.world.rounds, QUICK_VISITS)
        parts = []
        for experiment, share in _EXPERIMENTS:
            start, done = done, done + share / len(studies)
            parts.append(experiment(study, part_of(progress, start, done)))
        findings.append(Findings.joined(parts))
    return Reproduction(studies, findings)


def _verdict(study: Study, found: Findings) -> str:
    full, bandit, *_ = found.claims
    counts = Counter(claim.holds for claim in found.claims)
    return (
        f"On {study.world.name}, AdaLinUCB earns {full.measured} against LinUCB with full feedback (the paper: "
        f"{full.paper}) and {bandit.measured} with bandit feedback. Of {len(found.claims)} claims and checks, "
        f"{counts[YES]} hold, {counts[SMALLER]} hold with a smaller gain, {counts[NO]} fail "
        f"and {counts[UNCLEAR]} are undecided."
    )
