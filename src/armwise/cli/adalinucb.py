from pathlib import Path
from typing import Annotated, Literal

import typer

from armwise.cli.options import Cluster, Json, Seed, Workers
from armwise.cli.output import progress_bar
from armwise.cli.papers import PaperReport, Quick, Tables, checked_tables, publish
from armwise.evaluation.cluster import on_cluster


def adalinucb(
    data: Annotated[
        Path | None, typer.Option(help="A folder or zip with LastFM, Delicious or both. [default: download both]")
    ] = None,
    quick: Quick = False,
    runs: Annotated[int | None, typer.Option(help="How many seeds to run. [default: 5; quick: 3]")] = None,
    seed: Seed = 0,
    negatives: Annotated[Literal["uniform", "popular"], typer.Option(help="How to draw the other items.")] = "uniform",
    workers: Workers = None,
    cluster: Cluster = None,
    report: PaperReport = Path("adalinucb.html"),
    tables: Tables = None,
    as_json: Json = False,
) -> None:
    """Rerun every table and figure of the AdaLinUCB paper.

    Example: armwise reproduce adalinucb --data hetrec2011-lastfm-2k.zip --quick
    """
    tables = checked_tables(report, tables)
    with progress_bar("Reproducing") as progress, on_cluster(cluster):
        from armwise.papers.adalinucb import reproduce

        result = reproduce(
            data, quick=quick, runs=runs, seed=seed, negatives=negatives, workers=workers, progress=progress
        )
    publish(result, report, tables, as_json)
