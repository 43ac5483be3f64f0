"""The `armwise` command. Commands import what they need when they run, so that `--help` is quick."""

import sys
import warnings

import typer

from armwise.cli import demo, policies, simulate

app = typer.Typer(
    help="Pick what to show and learn from the response.\n\nExample: armwise demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(simulate.simulate)
app.command()(policies.policies)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends as one line and exit status 2."""
    warnings.formatwarning = lambda message, *_, **__: f"armwise: warning: {message}\n"
    try:
        app(arguments, prog_name="armwise")
    except (ValueError, OSError) as error:
        print(f"armwise: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(2)
