from pathlib import Path
from typing import Annotated, Any

import typer

from armwise.cli.log_options import with_log_options
from armwise.cli.options import Json
from armwise.cli.output import print_json, print_table, printable, progress_bar

_MOST_PRINTED = 50


@with_log_options("user", "candidates", "ignore", "items", "encoding", "decimal", "sheet")
def recommend(
    model: Annotated[Path, typer.Argument(help="A model file.")],
    table: Annotated[str, typer.Argument(help="A table with a row of context for each visit.")],
    log_options: dict[str, Any],
    k: Annotated[int, typer.Option("-k", help="Recommendations for each row.")] = 5,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .jsonl or .parquet.")
    ] = None,
    explore: Annotated[bool, typer.Option("--explore", help="Draw as the policy would, with probabilities.")] = False,
    as_json: Json = False,
) -> None:
    """List the best actions for each row of a table.

    Example: armwise recommend shop.armwise visitors.csv -k 5 -o picks.csv
    """
    with progress_bar("Recommending") as progress:
        import polars as pl

        from armwise.bandit import Bandit
        from armwise.data.exports import check_target, write_table

        frames = Bandit.load(model).recommendations(table, k, explore=explore, progress=progress, **log_options)
        if output:
            check_target(output, model, table, log_options.get("items"))
            written = write_table(frames, output)
        else:
            picks = pl.concat(frames, how="vertical_relaxed")
    if output and as_json:
        print_json({"output": str(output), "recommendations": written})
    elif output:
        print(printable(f"Wrote {written:,} recommendations to {output}"))
    elif as_json:
        print_json({"recommendations": picks.to_dicts()})
    else:
        shown = picks.head(_MOST_PRINTED).with_columns(pl.col("score", "^probability$").round_sig_figs(4))
        print_table(shown)
        if picks.height > _MOST_PRINTED:
            print(f"These are the first {_MOST_PRINTED} of {picks.height:,}; write them all with -o FILE.")
