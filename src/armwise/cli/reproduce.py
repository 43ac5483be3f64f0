import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from armwise.cli.options import Cluster, Json, Seed, Workers
from armwise.cli.output import check_report, progress_bar, show
from armwise.evaluation.cluster import on_cluster

if TYPE_CHECKING:
    from armwise.papers.result import PaperResult

Quick = Annotated[bool, typer.Option("--quick", help="A small run, to see that everything works.")]
PaperReport = Annotated[Path, typer.Option(metavar="FILE.html", help="The report.")]
Tables = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="The CSV tables. [default: FILE-tables, beside the report]")
]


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
    from armwise.papers.adalinucb import reproduce

    rerun = functools.partial(reproduce, data, quick=quick, runs=runs, seed=seed, negatives=negatives, workers=workers)
    _publish(rerun, cluster, report, tables, as_json)


def hypertsfb(
    yahoo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Yahoo R6B or R6A files. [default: a simulated stand-in]")
    ] = None,
    kdd: Annotated[
        Path | None, typer.Option(metavar="DIR", help="KDD Cup 2012 track 2. [default: a simulated stand-in]")
    ] = None,
    uci: Annotated[
        Path | None, typer.Option(metavar="DIR", help="UCI's mushroom, adult and shuttle, to run as well.")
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
    from armwise.papers.hypertsfb import reproduce

    rerun = functools.partial(
        reproduce, yahoo, kdd, uci, quick=quick, runs=runs, rounds=rounds, logged=logged, seed=seed, workers=workers
    )
    _publish(rerun, cluster, report, tables, as_json)


def _publish(
    rerun: "Callable[..., PaperResult]", cluster: str | None, report: Path, tables: Path | None, as_json: bool
) -> None:
    check_report(report)
    tables = tables or report.parent / f"{report.stem}-tables"
    if not tables.parent.is_dir() or tables.is_file():
        raise ValueError(f"cannot write tables to {tables}: give --tables a folder within one that exists")
    with progress_bar("Reproducing") as progress, on_cluster(cluster):
        result = rerun(progress=progress)
    result.write_tables(tables)
    show(result, report, as_json)
    typer.echo(f"Tables: {tables}", err=as_json)
