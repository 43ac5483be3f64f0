"""The `armwise` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import importlib
import importlib.util
import sys
import warnings

import typer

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
for _group, _names in (
    (app, ("demo", "simulate", "evaluate", "train", "recommend", "explain", "serve", "export", "policies")),
    (reproduce, ("adalinucb", "hypertsfb")),
):
    for _name in _names:
        if importlib.util.find_spec(f"armwise.cli.{_name}"):
            _group.command()(getattr(importlib.import_module(f"armwise.cli.{_name}"), _name))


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
