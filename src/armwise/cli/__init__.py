"""The `armwise` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings

import typer

from armwise.cli import (
    adalinucb,
    demo,
    evaluate,
    explain,
    export,
    hypertsfb,
    policies,
    recommend,
    serve,
    simulate,
    train,
)

app = typer.Typer(
    help="Pick what to show and learn from the response.\n\nExample: armwise demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
reproduce = typer.Typer(
    help="Rerun a paper's experiments.\n\nExample: armwise reproduce hypertsfb --quick",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(reproduce, name="reproduce")
app.command()(demo.demo)
app.command()(simulate.simulate)
app.command()(evaluate.evaluate)
app.command()(train.train)
app.command()(recommend.recommend)
app.command()(explain.explain)
app.command()(serve.serve)
app.command()(export.export)
app.command()(policies.policies)
reproduce.command()(adalinucb.adalinucb)
reproduce.command()(hypertsfb.hypertsfb)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends as one line and exit status 2."""
    warnings.formatwarning = lambda message, *_, **__: f"armwise: warning: {message}\n"
    # Loading the libraries makes a million objects that never die; searching them for cycles is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="armwise")
    except (ValueError, OSError) as error:
        print(f"armwise: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(2)
