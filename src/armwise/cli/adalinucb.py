import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from armwise.cli.options import Json, Seed, Workers
from armwise.cli.output import progress_bar, show


def adalinucb(
    data: Annotated[
        Path | None, typer.Option(help="A folder or zip with LastFM, Delicious or both. [default: download both]")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A small run, to see that everything works.")] = False,
    runs: Annotated[int | None, typer.Option(help="How many seeds to run. [default: 5; quick: 3]")] = None,
    seed: Seed = 0,
    negatives: Annotated[Literal["uniform", "popular"], typer.Option(help="How to draw the other items.")] = "uniform",
    workers: Workers = None,
    report: Annotated[Path, typer.Option(metavar="FILE.html", help="The report.")] = Path("adalinucb.html"),
    tables: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The CSV tables. [default: FILE-tables, beside the report]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Rerun every table and figure of the AdaLinUCB paper.

    Example: armwise reproduce adalinucb --data hetrec2011-lastfm-2k.zip --quick
    """
    tables = tables or report.parent / f"{report.stem}-tables"
    if not report.parent.is_dir() or report.is_dir():
        raise ValueError(f"cannot write {report}: give --report a file in a folder that exists")
    if not tables.parent.is_dir() or tables.is_file():
        raise ValueError(f"cannot write tables to {tables}: give --tables a folder within one that exists")
    with progress_bar("Reproducing") as progress:
        from armwise.papers.adalinucb import reproduce

        result = reproduce(
            data, quick=quick, runs=runs, seed=seed, negatives=negatives, workers=workers, progress=progress
        )
    result.write_tables(tables)
    show(result, report, as_json)
    print(f"Tables: {tables}", file=sys.stderr if as_json else sys.stdout)
