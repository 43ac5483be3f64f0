"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Policies = Annotated[
    list[str] | None,
    typer.Option("--policy", metavar="TEXT", help="A policy, such as 'linucb(alpha=0.3)'. Repeat it to compare."),
]
Seed = Annotated[int, typer.Option(help="The first seed.")]
Runs = Annotated[int, typer.Option(help="How many seeds to run.")]
Workers = Annotated[int | None, typer.Option(help="Threads to use. [default: all cores]")]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers, such as tcp://127.0.0.1:8786."),
]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained HTML report.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]
