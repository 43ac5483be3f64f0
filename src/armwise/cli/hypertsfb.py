import sys
from pathlib import Path
from typing import Annotated

import typer

from armwise.cli.options import Json, Seed, Workers
from armwise.cli.output import print_table, progress_bar, show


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
    quick: Annotated[bool, typer.Option("--quick", help="A small run, to see that everything works.")] = False,
    runs: Annotated[int | None, typer.Option(help="How many seeds to run. [default: 10; quick: 2]")] = None,
    rounds: Annotated[int | None, typer.Option(help="The stand-ins' length. [default: 200000; quick: 5000]")] = None,
    logged: Annotated[
        int | None, typer.Option(help="Replay this many logged events of the news stand-in. [default: play it live]")
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    report: Annotated[Path, typer.Option(metavar="FILE.html", help="The report.")] = Path("hypertsfb.html"),
    tables: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The CSV tables. [default: FILE-tables, beside the report]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Rerun every table and figure of the HyperTSFB paper.

    Example: armwise reproduce hypertsfb --yahoo R6B/ --kdd track2/
    """
    tables = tables or report.parent / f"{report.stem}-tables"
    if not report.parent.is_dir() or report.is_dir():
        raise ValueError(f"cannot write {report}: give --report a file in a folder that exists")
    if not tables.parent.is_dir() or tables.is_file():
        raise ValueError(f"cannot write tables to {tables}: give --tables a folder within one that exists")
    with progress_bar("Reproducing") as progress:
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
    result.write_tables(tables)
    for outcome in () if as_json else result.outcomes:
        if outcome.paper:
            title = f"Table 1: {outcome.title}, beside the paper's {outcome.paper.data} data"
            print_table(formatted(relative_ctr(outcome), "{:.3f}").drop("paper min", "paper max"), title)
    show(result, report, as_json)
    print(f"Tables: {tables}", file=sys.stderr if as_json else sys.stdout)
