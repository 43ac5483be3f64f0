"""Figures 5 and 6: AdaLinUCB against its baselines, and against three rivals that the paper leaves out."""

from dataclasses import replace

import numpy as np
import polars as pl

from armwise.compiled.arrays import Floats2
from armwise.evaluation.comparison import bucket_ends
from armwise.evaluation.grid import Progress, part_of
from armwise.evaluation.intervals import over_seeds
from armwise.evaluation.play import RECIPROCAL_RANK, REWARD, TOP
from armwise.evaluation.world_comparison import Run
from armwise.papers.adalinucb.findings import Claim, Findings, gain, judged, percent
from armwise.papers.adalinucb.published import BETA
from armwise.papers.adalinucb.study import (
    BASELINES,
    BUCKET,
    FEEDBACKS,
    Contender,
    Study,
    ada_label,
    adalinucb,
    hits_of,
    linucb,
    mrr_of,
)
from armwise.report.charts import Chart, Line, line_chart
from armwise.report.page import Section

FULL, BANDIT = map(ada_label, FEEDBACKS)
FROZEN, TUNED = "AdaLinUCB, frozen filter", "LinUCB, tuned"
AT_BETA = f", β = {BETA}"
_ALPHAS, _RIDGES = (0, 0.1, 0.3, 1), (0.3, 1, 3, 10)


def at_alpha(alpha: float, suffix: str = "") -> dict[str, Contender]:
    """The paper's main comparison, with one size of the bonus."""
    ours = {ada_label(feedback) + suffix: adalinucb(feedback, alpha=alpha) for feedback in FEEDBACKS}
    return ours | {"LinUCB" + suffix: linucb(alpha=alpha)}


def tuned_linucb(study: Study, progress: Progress) -> Contender:
    """The best of a grid, on a seed that the comparison does not use."""
    grid = [linucb(alpha=alpha, ridge=ridge) for alpha in _ALPHAS for ridge in _RIDGES]
    spare = replace(study, seeds=range(study.seeds.stop, study.seeds.stop + 1))
    runs = spare.play_all({contender.policy: contender for contender in grid}, progress)
    return max(grid, key=lambda contender: runs[contender.policy][0].reward)


def compare(study: Study, progress: Progress) -> Findings:
    papers = {ada_label(feedback): adalinucb(feedback) for feedback in FEEDBACKS} | BASELINES
    tuned = tuned_linucb(study, part_of(progress, 0, 0.05))
    further = {FROZEN: adalinucb("bandit", learning_rate=0), TUNED: tuned, "auto": Contender("auto")}
    contenders = papers | further | at_alpha(BETA, AT_BETA)
    runs = study.play_all(contenders, part_of(progress, 0.05, 1))
    hits = {label: hits_of(played) for label, played in runs.items()}
    mrr = {label: mrr_of(played, study.world.rounds) for label, played in runs.items()}
    over_time = pl.concat([_over_time(label, played, study.world.rounds) for label, played in runs.items()])
    by_depth = pl.concat([_by_depth(label, hits[label], mrr[label]) for label in runs])
    totals, shown = _totals(study, contenders, hits, mrr)
    sections = [
        Section(
            "Figure 5: reward and MRR over time",
            "Full feedback also trains the filter on the 24 items that were not shown, as the paper does; a live "
            "system has bandit feedback only. The paper gives a formula for the bonus β but not the value that it "
            f"used: rows at β = {BETA} follow the formula, and their gains are over LinUCB at the same β. "
            "MRR is over the top 10, and its curves are means over all visits so far.",
            [shown.select(pl.nth(0, 1, 2, 3)), shown.select(pl.nth(0, 4, 5, 6))],
            _charts(over_time, list(papers), "visit"),
        ),
        Section(
            "Figure 6: the top K",
            "A visit counts if the user's item is ranked within the top K. Only the first is shown and learned.",
            charts=_charts(by_depth, list(papers), "K"),
        ),
        Section(
            "Beyond the paper: a frozen filter, a tuned LinUCB and auto",
            "The frozen filter keeps σ(xxᵀ) and never moves W from ones, so whatever it gains is not learned. "
            f"LinUCB was tuned over alpha in {_ALPHAS} and ridge in {_RIDGES} on a further seed of the same data, "
            f"which chose {tuned.policy}. auto is armwise's default policy; it also learns from items' ids.",
            charts=_charts(over_time, [FULL, BANDIT, "LinUCB", *further], "visit"),
        ),
    ]
    tables = {"figure5_totals": totals, "figure5_over_time": over_time, "figure6_top_k": by_depth}
    return Findings(sections, tables, _claims(study, hits, mrr))


def _over_time(label: str, runs: list[Run], visits: int) -> pl.DataFrame:
    ends = bucket_ends(BUCKET, visits)
    sums = np.array([run.sums for run in runs]).cumsum(axis=1)
    reward, mrr = over_seeds(sums[:, :, REWARD]), over_seeds(sums[:, :, RECIPROCAL_RANK] / ends)
    return pl.DataFrame({"method": label, "visit": ends} | reward.columns("reward") | mrr.columns("mrr"))


def _by_depth(label: str, hits: Floats2, mrr: Floats2) -> pl.DataFrame:
    measures = over_seeds(hits).columns("reward") | over_seeds(mrr).columns("mrr")
    return pl.DataFrame({"method": label, "K": np.arange(1, TOP + 1)} | measures)


def _charts(table: pl.DataFrame, labels: list[str], x: str) -> list[Chart]:
    parts = {label: table.filter(method=label) for label in labels}
    return [
        line_chart(
            [Line(label, *part.select(x, f"^{name}.*$").to_numpy().T) for label, part in parts.items()],
            x,
            title,
            height=460,
        )
        for name, title in (("reward", "cumulative reward"), ("mrr", "MRR"))
    ]


def _totals(
    study: Study, contenders: dict[str, Contender], hits: dict[str, Floats2], mrr: dict[str, Floats2]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    rows, shown = [], []
    for label, contender in contenders.items():
        base = "LinUCB" + AT_BETA * label.endswith(AT_BETA)
        reward, rank = over_seeds(hits[label][:, 0]), over_seeds(mrr[label][:, -1])
        reward_gain, mrr_gain = gain(hits[label][:, 0], hits[base][:, 0]), gain(mrr[label][:, -1], mrr[base][:, -1])
        is_printed = label.startswith(FULL)
        paper_reward, paper_mrr = (
            (study.published.reward_gain, study.published.mrr_gain) if is_printed else (None, None)
        )
        rows.append(
            {"method": label, "policy": contender.policy, "feedback": contender.feedback}
            | reward.columns("reward")
            | reward_gain.columns("reward_gain_percent")
            | {"paper_reward_gain_percent": paper_reward}
            | rank.columns("mrr")
            | mrr_gain.columns("mrr_gain_percent")
            | {"paper_mrr_gain_percent": paper_mrr}
        )
        shown.append(
            {
                "method": label,
                "reward": reward.text(",.0f"),
                "over LinUCB": None if label == base else percent(reward_gain),
                "paper's gain": percent(paper_reward),
                "MRR": rank.text(".3f"),
                "MRR over LinUCB": None if label == base else percent(mrr_gain),
                "paper's MRR gain": percent(paper_mrr),
            }
        )
    return pl.DataFrame(rows), pl.DataFrame(shown)


def _claims(study: Study, hits: dict[str, Floats2], mrr: dict[str, Floats2]) -> list[Claim]:
    def lead(ours: str, theirs: str, claim: str, paper: float | None = None, depth: int = 1) -> Claim:
        return judged(claim, gain(hits[ours][:, depth - 1], hits[theirs][:, depth - 1]), paper)

    printed = study.published.reward_gain
    strongest = max(BASELINES, key=lambda label: hits[label][:, 0].mean())
    weakest = int(np.argmin(gain(hits[FULL], hits["LinUCB"]).mean)) + 1
    return [
        lead(FULL, "LinUCB", "AdaLinUCB earns more than LinUCB", printed),
        lead(BANDIT, "LinUCB", "It does so with bandit feedback too", printed),
        lead(FULL + AT_BETA, "LinUCB" + AT_BETA, f"It does so at β = {BETA}", printed),
        judged("Its MRR is above LinUCB's", gain(mrr[FULL][:, -1], mrr["LinUCB"][:, -1]), study.published.mrr_gain),
        lead(FULL, "LinUCB", f"It leads LinUCB at every K up to 10 (least at K = {weakest})", depth=weakest),
        lead(FULL, strongest, f"It beats every baseline (the strongest is {strongest})"),
        lead(FULL, FROZEN, "Learning the filter beats freezing it"),
        lead(BANDIT, FROZEN, "Learning it beats freezing it with bandit feedback"),
        lead(FULL, TUNED, "It beats a tuned LinUCB"),
        lead(FULL, "auto", "It beats auto"),
    ]
