"""The paper's tables and figures, for one data set."""

import numpy as np
import polars as pl

from armwise.papers.hypertsfb.runs import BASE, POLICIES, Outcome
from armwise.report.charts import Chart, Line, line_chart
from armwise.report.page import Section

_STATISTICS = ("mean", "sd", "min", "max")
_DEPTHS = (1, 3, 5)
_FAMILIES = ("epsilon_greedy", "logistic_ucb", "softmax", "epoch_greedy", "ts", "tsnr")


def relative_ctr(outcome: Outcome) -> pl.DataFrame:
    """Table 1."""
    runs = outcome.relative
    spread = runs.std(axis=1, ddof=1) if runs.shape[1] > 1 else np.full(len(runs), np.nan)
    ours = dict(zip(_STATISTICS, (runs.mean(axis=1), spread, runs.min(axis=1), runs.max(axis=1)), strict=True))
    published = outcome.paper.relative_ctr if outcome.paper else {}
    theirs = np.array([published.get(policy, (np.nan,) * 4) for policy in POLICIES])
    paper = {f"paper_{name}": column for name, column in zip(_STATISTICS, theirs.T, strict=True)}
    return pl.DataFrame({"policy": POLICIES} | ours | paper).fill_nan(None)


def time_buckets(outcome: Outcome) -> pl.DataFrame:
    """The points of Figures 1 and 2."""
    count = outcome.by_bucket.shape[1]
    columns = {"policy": np.repeat(POLICIES, count), "bucket": np.tile(np.arange(1, count + 1), len(POLICIES))}
    return pl.DataFrame(columns | {"relative_ctr": outcome.by_bucket.ravel()}).fill_nan(None)


def top_shares(outcome: Outcome) -> pl.DataFrame:
    """Tables 2 and 3, in percent."""
    published = outcome.paper.top_shares if outcome.paper else {}
    ours = {f"top_{k}": outcome.top_shares(k) for k in _DEPTHS}
    paper = {f"paper_top_{k}": [published.get(k, {}).get(one, np.nan) * 1.0 for one in POLICIES] for k in _DEPTHS}
    table = pl.DataFrame({"policy": POLICIES} | ours | paper).fill_nan(None)
    return table.sort(list(ours)[::-1], descending=True, maintain_order=True)


def formatted(table: pl.DataFrame, form: str) -> pl.DataFrame:
    """Numbers as text, without the columns that have none."""
    return pl.DataFrame(
        {
            column.name.replace("top_", "top@").replace("_", " "): [
                form.format(cell) if isinstance(cell, float) else cell for cell in column
            ]
            for column in table.iter_columns()
            if column.null_count() < table.height
        }
    )


def sections(outcome: Outcome) -> list[Section]:
    paper, name = outcome.paper, outcome.title
    terms = f"{outcome.method} Relative CTR is a policy's click rate over that of random."
    if not paper:
        return [Section(f"Relative CTR: {name}", terms, [formatted(relative_ctr(outcome), "{:.4f}")])]
    beside = f"The paper's columns are for its real {paper.data} data."
    shares = top_shares(outcome).filter(pl.any_horizontal(pl.exclude("policy") > 0))
    ranking = (
        f"The share of buckets in which a policy was among the best k of all {len(POLICIES)}. {beside} Its Tables 2 "
        "and 3 are quoted as printed, but look swapped: 88.89% is 80 of 90, and the KDD data has the 90 buckets."
    )
    return [
        Section(f"Table 1: {name}", f"{terms} {beside}", [formatted(relative_ctr(outcome), "{:.4f}")]),
        Section(
            f"Figure {paper.figure}: {name}",
            f"Each family of base policies in buckets of {outcome.bucket:,} events, with the runs pooled.",
            charts=[_family_chart(outcome, family) for family in _FAMILIES],
        ),
        Section(f"Table {paper.table}: {name}", ranking, [formatted(shares, "{:.0f}%")]),
    ]


def _family_chart(outcome: Outcome, family: str) -> Chart:
    shown = ["hypertsfb", "hyperts", "auto", *(policy for policy in BASE if policy.startswith(f"{family}("))]
    buckets = np.arange(1, outcome.by_bucket.shape[1] + 1)
    lines = [Line(policy, buckets, outcome.by_bucket[POLICIES.index(policy)]) for policy in shown]
    return line_chart(lines, "time bucket", "relative CTR" + " (simulated)" * outcome.is_simulated, height=440)
