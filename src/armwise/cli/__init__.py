"""The `armwise` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings
from typing import Annotated

import typer

import armwise
from armwise.cli import demo, evaluate, explain, export, policies, recommend, reproduce, serve, simulate, train

app = typer.Typer(
    help="Pick what to show and learn from the response.\n\nExample: armwise demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
papers = typer.Typer(
    help="Rerun a paper's experiments.\n\nExample: armwise reproduce hypertsfb --quick",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(papers, name="reproduce")
app.command()(demo.demo)
app.command()(simulate.simulate)
app.command()(evaluate.evaluate)
app.command()(train.train)
app.command()(recommend.recommend)
app.command()(explain.explain)
app.command()(serve.serve)
app.command()(export.export)
app.command()(policies.policies)
papers.command()(reproduce.adalinucb)
papers.command()(reproduce.hypertsfb)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"armwise {armwise.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)] = False,
) -> None:
    pass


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
