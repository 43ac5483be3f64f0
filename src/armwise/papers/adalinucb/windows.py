"""Table 4 and Figure 7: the size of the sliding window."""

from dataclasses import replace

import numpy as np
import polars as pl

from armwise.evaluation.grid import Progress
from armwise.evaluation.intervals import over_seeds
from armwise.papers.adalinucb.findings import Findings, gain, judged, percent
from armwise.papers.adalinucb.study import FEEDBACKS, Study, ada_label, adalinucb, hits_of, linucb, mrr_of
from armwise.report.charts import Line, line_chart
from armwise.report.page import Section

FEW_WINDOWS = (1, 5, 10, 15)
_MOST_SEEDS = 4  # this sweep is half of all the work


def sweep_windows(study: Study, progress: Progress) -> Findings:
    study, sizes = replace(study, seeds=study.seeds[:_MOST_SEEDS]), FEW_WINDOWS if study.is_quick else range(1, 16)
    base, paper = hits_of(study.play(linucb()))[:, 0], dict(enumerate(study.published.window_gains, 1))
    rows, hits = [], {}
    for size in sizes:
        for feedback in FEEDBACKS:
            runs = study.play(adalinucb(feedback, size))
            hits[size, feedback] = hits_of(runs)[:, 0]
            rows.append(
                {"window": size, "feedback": feedback}
                | over_seeds(hits[size, feedback]).columns("reward")
                | over_seeds(mrr_of(runs, study.world.rounds)[:, -1]).columns("mrr")
                | gain(hits[size, feedback], base).columns("gain_percent")
                | {"paper_gain_percent": paper.get(size)}
            )
        progress(sum(done for done in sizes if done <= size) / sum(sizes))
    table = pl.DataFrame(rows)
    shown = pl.DataFrame(
        {"window": str(size)}
        | {f"{feedback} feedback": percent(gain(hits[size, feedback], base)) for feedback in FEEDBACKS}
        | {"paper": percent(paper.get(size))}
        for size in sizes
    )

    def lines(name: str) -> list[Line]:
        return [
            Line(ada_label(feedback), *table.filter(feedback=feedback).select("window", f"^{name}.*$").to_numpy().T)
            for feedback in FEEDBACKS
        ]

    printed = Line("paper", list(paper), np.array(list(paper.values())))
    charts = [
        line_chart([*lines("gain_percent"), printed], "window", "reward over LinUCB, %"),
        line_chart(lines("reward"), "window", "cumulative reward"),
        line_chart(lines("mrr"), "window", "MRR"),
    ]
    text = f"Cumulative reward over LinUCB's, on {len(study.seeds)} seeds."
    growth = 100 * ((100 + paper[10]) / (100 + paper[1]) - 1)
    return Findings(
        [Section("Table 4 and Figure 7: the window's size", text, [shown], charts)],
        {"table4_figure7_windows": table},
        [judged("A window of 10 earns more than one of 1", gain(hits[10, "full"], hits[1, "full"]), growth)],
    )
