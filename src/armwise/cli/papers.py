"""What the commands of `armwise reproduce` share."""

import sys
from pathlib import Path
from typing import Annotated, Protocol

import typer

from armwise.cli.output import Result, check_report, show

Quick = Annotated[bool, typer.Option("--quick", help="A small run, to see that everything works.")]
PaperReport = Annotated[Path, typer.Option(metavar="FILE.html", help="The report.")]
Tables = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="The CSV tables. [default: FILE-tables, beside the report]")
]


class Reproduction(Result, Protocol):
    def write_tables(self, folder: Path) -> object: ...


def checked_tables(report: Path, tables: Path | None) -> Path:
    """The tables' folder. Outputs that cannot be written are refused before the work is done."""
    check_report(report)
    tables = tables or report.parent / f"{report.stem}-tables"
    if not tables.parent.is_dir() or tables.is_file():
        raise ValueError(f"cannot write tables to {tables}: give --tables a folder within one that exists")
    return tables


def publish(result: Reproduction, report: Path, tables: Path, as_json: bool) -> None:
    result.write_tables(tables)
    show(result, report, as_json)
    print(f"Tables: {tables}", file=sys.stderr if as_json else sys.stdout)
