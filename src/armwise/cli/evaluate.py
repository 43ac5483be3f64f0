from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from armwise.cli.log_options import LogPath, with_log_options
from armwise.cli.options import Cluster, Json, Policies, Report, Runs, Seed, Workers
from armwise.cli.output import check_report, print_reading, progress_bar, show


@with_log_options()
def evaluate(
    log: LogPath,
    log_options: dict[str, Any],
    policy: Policies = None,
    model: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A trained model to score. Repeatable.")
    ] = None,
    keep_learning: Annotated[
        bool, typer.Option("--keep-learning", help="Copies of the models learn each event after it is scored.")
    ] = False,
    uniform: Annotated[
        bool, typer.Option("--uniform", help="Declare that all candidates were equally likely to be shown.")
    ] = False,
    estimate: Annotated[
        bool, typer.Option("--estimate-probabilities", help="Estimate from the log how likely each action was.")
    ] = False,
    estimator: Annotated[
        Literal["replay", "ips", "snips", "dr"] | None, typer.Option(help="Use only this one. [default: all]")
    ] = None,
    slates: Annotated[
        bool, typer.Option("--slates", help="Positions share a page, on which no item can be shown twice.")
    ] = False,
    graph: Annotated[Path | None, typer.Option(metavar="FILE", help="Pairs of befriended users.")] = None,
    runs: Runs = 1,
    seed: Seed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Estimate from a log what other policies would have earned.

    Example: armwise evaluate clicks.csv --policy auto --policy 'linucb(alpha=0.3)' --report clicks.html
    """
    if uniform and estimate:
        raise ValueError("give either --uniform or --estimate-probabilities, not both")
    check_report(report, log, graph, log_options.get("items"), log_options.get("rewards"), *(model or ()))
    with progress_bar("Evaluating") as progress:
        import armwise

        contenders: list[Any] = [*(model or ()), *(policy or ())]
        comparison = armwise.evaluate(
            log,
            contenders or ["auto", "random"],
            probabilities="uniform" if uniform else "estimated" if estimate else "logged",
            estimator=estimator,
            slates=slates,
            keep_learning=keep_learning,
            graph=graph,
            runs=runs,
            seed=seed,
            workers=workers,
            cluster=cluster,
            progress=progress,
            **log_options,
        )
    show(comparison, report, as_json, lambda: print_reading(comparison.log.reading, comparison.notes))
