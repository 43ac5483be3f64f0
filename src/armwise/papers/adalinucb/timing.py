"""Tables 5 and 6 and Figure 8: the time to select and to update."""

import copy
import time
from collections.abc import Iterator

import numpy as np
import polars as pl

from armwise.bandit import Bandit
from armwise.data.worlds.tagging import TaggingWorld
from armwise.evaluation.grid import Progress, part_of
from armwise.evaluation.play import Player
from armwise.features.batch import WorldBatch
from armwise.papers.adalinucb.findings import NO, YES, Claim, Findings
from armwise.papers.adalinucb.published import MILLISECONDS
from armwise.papers.adalinucb.study import BASELINES, FEEDBACKS, Contender, Study, ada_label, adalinucb
from armwise.papers.adalinucb.windows import FEW_WINDOWS
from armwise.report.charts import Line, line_chart
from armwise.report.page import Section

TIMED = BASELINES | {ada_label(feedback): adalinucb(feedback, 10) for feedback in FEEDBACKS}
_STRAIGHT = 0.95  # the R² from which a curve counts as a line


def microseconds(world: TaggingWorld, contenders: dict[str, Contender], seed: int, progress: Progress) -> pl.DataFrame:
    """CPU time per visit. The policies take turns batch by batch, so that a busy machine slows all alike."""
    (rehearsal,) = world.visits(seed, [(0, 1)])
    for contender in contenders.values():
        next(_timed(world, contender, seed, [rehearsal]))
    batches, turns = list(world.batches(seed)), []
    for turn in zip(*(_timed(world, contender, seed, batches) for contender in contenders.values()), strict=True):
        turns.append(turn)
        progress(len(turns) / len(batches))
    select, total = np.sum(turns, axis=0).T / world.rounds * 1e6
    update = np.maximum(total - select, 0)
    return pl.DataFrame({"method": list(contenders), "select": select, "update": update, "total": total})


def _timed(
    world: TaggingWorld, contender: Contender, seed: int, batches: list[WorldBatch]
) -> Iterator[tuple[float, float]]:
    """Seconds by batch: to select alone, and to select and update."""
    bandit, unanswered = Bandit(contender.policy, seed=seed, graph=world.friends), copy.copy(world)
    unanswered.delay = world.rounds
    live = Player(bandit, world, world.rounds, full_feedback=contender.feedback == "full")
    idle = Player(bandit, unanswered, world.rounds)
    for batch in batches:
        start = time.thread_time()
        live.play(batch)
        middle = time.thread_time()
        idle.play(batch)
        yield time.thread_time() - middle, middle - start


def against_linucb(times: pl.DataFrame) -> pl.DataFrame:
    """Adds each time as a multiple of LinUCB's, and the paper's times and multiples."""
    steps = ("select", "update", "total")
    printed = np.array([MILLISECONDS[label.split(",")[0]] for label in times["method"]]) * 1000
    paper = dict(zip((f"paper_{step}" for step in steps), (*printed.T, printed.sum(axis=1)), strict=True))
    ratios = pl.col(*steps, *paper) / pl.col(*steps, *paper).filter(pl.col("method") == "LinUCB").first()
    return times.with_columns(**paper).with_columns(ratios.name.suffix("_ratio"))


def time_policies(study: Study, progress: Progress) -> Findings:
    world, seed = study.world, study.seeds.start
    table = against_linucb(microseconds(world, TIMED, seed, part_of(progress, 0, 0.5)))
    sweep = {f"{feedback} {size}": adalinucb(feedback, size) for feedback in FEEDBACKS for size in FEW_WINDOWS}
    by_window = microseconds(world, sweep, seed, part_of(progress, 0.5, 1)).drop("method")
    by_window = pl.DataFrame(
        {"feedback": np.repeat(FEEDBACKS, len(FEW_WINDOWS)), "window": FEW_WINDOWS * len(FEEDBACKS)}
    ).hstack(by_window)
    totals = {feedback: by_window.filter(feedback=feedback)["total"].to_numpy() for feedback in FEEDBACKS}
    lines = [Line(ada_label(feedback), FEW_WINDOWS, totals[feedback]) for feedback in FEEDBACKS]
    text = (
        "CPU microseconds per visit in the compiled loop, on one seed, with a window of 10. Updating is the time of "
        "a live run less that of selecting alone. The paper timed Python and Theano on another machine, and its "
        "AdaLinUCB has full feedback."
    )
    sections = [
        Section("Tables 5 and 6: time to select and to update", text, _shown(table)),
        Section("Figure 8: time by the window's size", charts=[line_chart(lines, "window", "µs to select and update")]),
    ]
    straightness = np.corrcoef(FEW_WINDOWS, totals["full"])[0, 1] ** 2
    is_linear = YES if straightness >= _STRAIGHT else NO
    claims = [
        *(_is_cheaper(table, rival) for rival in ("HybridLinUCB", "CoLin")),
        Claim(f"Its time is linear in the window (R² ≥ {_STRAIGHT})", is_linear, f"R² = {straightness:.3f}"),
    ]
    return Findings(sections, {"table5_table6_microseconds": table, "figure8_microseconds": by_window}, claims)


def _shown(table: pl.DataFrame) -> list[pl.DataFrame]:
    return [
        pl.DataFrame(
            {
                title: row["method"],
                "µs": f"{row[step]:,.1f}",
                "× LinUCB": f"{row[f'{step}_ratio']:,.1f}",
                "paper: µs": f"{row[f'paper_{step}']:,.0f}",
                "paper: × LinUCB": f"{row[f'paper_{step}_ratio']:,.1f}",
            }
            for row in table.iter_rows(named=True)
        )
        for step, title in (("select", "to select"), ("update", "to update"), ("total", "both"))
    ]


def _is_cheaper(table: pl.DataFrame, rival: str) -> Claim:
    full, bandit, theirs = (
        table.filter(method=label).row(0, named=True) for label in (*map(ada_label, FEEDBACKS), rival)
    )
    ratios = f"{full['total'] / theirs['total']:.2f}× (bandit feedback: {bandit['total'] / theirs['total']:.2f}×)"
    holds = YES if full["total"] < theirs["total"] else NO
    return Claim(
        f"It takes less time than {rival}", holds, ratios, f"{full['paper_total'] / theirs['paper_total']:.2f}×"
    )
