from pathlib import Path
from typing import Annotated, Any

import typer

from armwise.cli.log_options import LogPath, with_log_options
from armwise.cli.options import Json
from armwise.cli.output import print_json, print_reading, printable, progress_bar


@with_log_options()
def train(
    log: LogPath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    log_options: dict[str, Any],
    policy: Annotated[str | None, typer.Option(metavar="TEXT", help="The policy. [default: auto]")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Add the log to what MODEL has learned.")] = False,
    rounds: Annotated[int, typer.Option(help="Passes over the log, for policies that gain from more.")] = 1,
    seed: Annotated[int | None, typer.Option(help="The new model's seed. [default: 0]")] = None,
    graph: Annotated[Path | None, typer.Option(metavar="FILE", help="Pairs of friends, for colin.")] = None,
    as_json: Json = False,
) -> None:
    """Learn a log of what was shown and what it earned, and save the model.

    Example: armwise train clicks.csv -o shop.armwise
    """
    if resume and (seed is not None or graph is not None):
        raise ValueError("--resume keeps the model's seed and graph: leave out --seed and --graph")
    with progress_bar("Training") as progress:
        from armwise.bandit import Bandit
        from armwise.data.exports import check_target

        check_target(output, log, graph, log_options.get("items"), log_options.get("rewards"))
        bandit = Bandit.load(output, policy=policy) if resume else Bandit(policy or "auto", seed=seed or 0, graph=graph)
        opened, before = bandit.open_log(log, **log_options), bandit.events
        bandit.fit(opened, rounds, progress=progress).save(output)
    facts = {"model": str(output), "policy": str(bandit.policy), "events": bandit.events - before}
    facts |= {"total_events": bandit.events, "actions": len(bandit.engine.ledger.ids)}
    if as_json:
        print_json(facts | {"columns": dict(opened.reading), "notes": list(opened.notes)})
        return
    print_reading(opened.reading, opened.notes)
    summary = "{policy} learned {events:,} events ({total_events:,} in all, on {actions:,} actions). Model: {model}"
    print(printable(summary.format(**facts)))
