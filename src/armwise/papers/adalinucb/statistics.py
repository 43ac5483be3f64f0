"""Table 2 and Figure 9c: the data set's size, and how popular its items are."""

import numpy as np
import polars as pl

from armwise.evaluation.grid import Progress
from armwise.papers.adalinucb.findings import Findings
from armwise.papers.adalinucb.study import Study
from armwise.report.charts import Line, line_chart
from armwise.report.page import Section


def describe_data(study: Study, progress: Progress) -> Findings:
    world = study.world
    measured = [world.pairs["user"].n_unique(), world.data.tags["tag"].n_unique()]
    measured += [world.data.tags["item"].n_unique(), world.pairs.height]
    paper = study.published.statistics
    table = pl.DataFrame({"count": list(paper), "measured": measured, "paper": list(paper.values())})
    shown = pl.DataFrame(
        [(name, f"{ours:,}", f"{theirs:,}") for name, ours, theirs in table.iter_rows()], table.columns, orient="row"
    )
    users = world.pairs["item"].value_counts()["count"].sort(descending=True).to_numpy()
    ranks = np.unique(np.geomspace(1, len(users), 300).round().astype(int))
    log = {"type": "log", "dtick": 1}
    line = Line(world.name, ranks, users[ranks - 1])
    popularity = line_chart([line], "item, most popular first", "users", xaxis=log, yaxis=log, showlegend=False)
    text = (
        f"{world.description} Only items with tags are counted and used: the others have no features. "
        f"The most popular 1% of the items that users chose take {users[: len(users) // 100].sum() / users.sum():.0%} "
        "of the visits."
    )
    return Findings(
        [Section("Table 2 and Figure 9c: the data, and item popularity", text, [shown], [popularity])],
        {
            "table2_statistics": table,
            "figure9c_popularity": pl.DataFrame({"rank": np.arange(1, len(users) + 1), "users": users}),
        },
    )
