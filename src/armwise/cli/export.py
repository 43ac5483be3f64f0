from pathlib import Path
from typing import Annotated

import typer

from armwise.cli.options import Json
from armwise.cli.output import print_json, print_table, progress_bar
from armwise.cli.serve import Data, DatabaseUrl, location, needing_the_extra


def export(
    output: Annotated[Path, typer.Argument(metavar="FILE", help="A .jsonl, .parquet or .csv file.")],
    bandit: Annotated[str, typer.Option(metavar="NAME", help="Whose events.")] = "default",
    data: Data = None,
    database: DatabaseUrl = None,
    holdout: Annotated[bool, typer.Option("--holdout", help="The holdout's events instead of the policy's.")] = False,
    as_json: Json = False,
) -> None:
    """Write the service's decisions with their rewards, for armwise evaluate and train.

    Example: armwise export log.parquet --data shop-data --bandit home
    """
    with progress_bar("Exporting") as progress, needing_the_extra():
        import polars as pl

        from armwise.service.export import export as export_events

        rows = export_events(location(data, database), bandit, output, holdout, progress)
    if as_json:
        print_json({"bandit": bandit, "file": str(output), "rows": rows})
    else:
        print_table(pl.DataFrame({"bandit": [bandit], "file": [str(output)], "rows": [f"{rows:,}"]}))
