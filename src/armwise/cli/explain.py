from pathlib import Path
from typing import Annotated

import typer

from armwise.cli.options import Json, Report
from armwise.cli.output import check_report, print_json, print_table, printable, progress_bar, reporting


def explain(
    model: Annotated[Path, typer.Argument(help="A saved model.")],
    decision: Annotated[Path | None, typer.Option(metavar="FILE", help="Explain this Decision.to_json().")] = None,
    user: Annotated[str | None, typer.Option(help="adalinucb: show this user's filter (drawn in --report).")] = None,
    top: Annotated[int, typer.Option(help="Features to name per action.")] = 3,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Show what a model has learned about actions and features.

    Example: armwise explain shop.armwise --report shop.html
    """
    check_report(report, model, decision)
    with progress_bar("Explaining"):
        import armwise

        decided = armwise.Decision.from_json(decision.read_bytes()) if decision else None
        explanation = armwise.load(model).explain(decided, user=user, top=top)
    with reporting(explanation.report, report, as_json):
        if as_json:
            print_json(explanation.to_dict())
            return
        print(printable(f"{explanation.title}: {explanation.verdict}"), end="\n\n")
        for section in explanation.sections():
            print_table(section.tables[0], f"{section.title}. {section.text}")
