from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from armwise.cli.log_options import with_log_options
from armwise.cli.options import Cluster, Json, Policies, Report, Runs, Seed, Workers
from armwise.cli.output import check_report, progress_bar, show


@with_log_options("ignore", "categorical", "encoding", "decimal", "sheet")
def simulate(
    log_options: dict[str, Any],
    world: Annotated[str, typer.Argument(help="news (simulated), lastfm, or a labelled table's file.")] = "news",
    policy: Policies = None,
    runs: Runs = 10,
    seed: Seed = 0,
    rounds: Annotated[int | None, typer.Option(help="Events per run. [default: the world's own]")] = None,
    data: Annotated[Path | None, typer.Option(help="lastfm: its folder or zip. [default: download it]")] = None,
    negatives: Annotated[str | None, typer.Option(help="lastfm: draw them uniform or popular.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="Table: the right action.")] = None,
    no_header: Annotated[bool, typer.Option("--no-header", help="Table: columns go by number, from 1.")] = False,
    articles: Annotated[int | None, typer.Option(help="news: articles on offer. [default: 20]")] = None,
    churn: Annotated[bool, typer.Option("--churn", help="news: articles come and go.")] = False,
    drift: Annotated[bool, typer.Option("--drift", help="news: tastes change.")] = False,
    delay: Annotated[int | None, typer.Option(help="news: rewards arrive this many events late.")] = None,
    slots: Annotated[int | None, typer.Option(help="news: articles shown per visit.")] = None,
    revenue: Annotated[bool, typer.Option("--revenue", help="news: clicks earn money.")] = False,
    feedback: Annotated[Literal["bandit", "full"], typer.Option(help="full reveals unshown rewards.")] = "bandit",
    workers: Workers = None,
    cluster: Cluster = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Run policies live in a world where every action's reward is known.

    Example: armwise simulate news --drift --policy auto --policy 'linucb(alpha=0.3)'
    """
    options: dict[str, Any] = {"rounds": rounds, "data": data, "negatives": negatives, "label": label}
    options |= {"header": False if no_header else None, **log_options}
    options |= {"articles": articles, "delay": delay, "slots": slots}
    options |= {"churn": churn or None, "drift": drift or None, "revenue": revenue or None}
    check_report(report, world)
    with progress_bar("Simulating") as progress:
        import armwise
        from armwise.data.worlds.named import open_world

        opened = open_world(world, {name: value for name, value in options.items() if value is not None})
        comparison = armwise.simulate(
            opened,
            policy or ["auto", "random"],
            runs=runs,
            seed=seed,
            workers=workers,
            cluster=cluster,
            feedback=feedback,
            progress=progress,
        )
    show(comparison, report, as_json)
