from pathlib import Path
from typing import Annotated

import typer

from armwise.cli.options import Cluster, Json, Seed, Workers
from armwise.cli.output import print_table, progress_bar
from armwise.cli.papers import PaperReport, Quick, Tables, checked_tables, publish
from armwise.evaluation.cluster import on_cluster


def hypertsfb(
    yahoo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Yahoo R6B or R6A files. [default: a simulated stand-in]")
    ] = None,
    kdd: Annotated[
        Path | None, typer.Option(metavar="DIR", help="KDD Cup 2012 track 2. [default: a simulated stand-in]")
    ] = None,
    uci: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="UCI's mushroom, adult and shuttle. [default: ../shared/data/uci, if there]"),
    ] = None,
    quick: Quick = False,
    runs: Annotated[int | None, typer.Option(help="How many seeds to run. [default: 10; quick: 2]")] = None,
    rounds: Annotated[int | None, typer.Option(help="The stand-ins' length. [default: 200000; quick: 5000]")] = None,
    logged: Annotated[
        int | None, typer.Option(help="Replay this many logged events of the news stand-in. [default: play it live]")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
    report: PaperReport = Path("hypertsfb.html"),
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Rerun every table and figure of the HyperTSFB paper.

    Example: armwise reproduce hypertsfb --yahoo R6B/ --kdd track2/
    """
    tables = checked_tables(report, tables)
    with progress_bar("Reproducing") as progress, on_cluster(cluster):
        from armwise.papers.hypertsfb import reproduce
        from armwise.papers.hypertsfb.exhibits import formatted, relative_ctr

        result = reproduce(
            yahoo,
            kdd,
            uci,
            quick=quick,
            runs=runs,
            rounds=rounds,
            logged=logged,
            seed=seed,
            workers=workers,
            progress=progress,
        )
    for outcome in () if as_json else result.outcomes:
        if outcome.paper:
            title = f"Table 1: {outcome.title}, beside the paper's {outcome.paper.data} data"
            print_table(formatted(relative_ctr(outcome), "{:.3f}").drop("paper min", "paper max"), title)
    publish(result, report, tables, as_json)
