from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from armwise.cli.log_options import with_log_options
from armwise.cli.options import Cluster, Json, Policies, Report, Runs, Seed, Workers
from armwise.cli.output import check_report, progress_bar, show


@with_log_options("action", "reward", "user", "ignore", "categorical", "encoding", "decimal", "sheet")
def simulate(
    log_options: dict[str, Any],
    world: Annotated[str, typer.Argument(help="news (simulated), lastfm, delicious, a table or a log.")] = "news",
    policy: Policies = None,
    runs: Runs = 10,
    seed: Seed = 0,
    rounds: Annotated[int | None, typer.Option(help="Events per run. [default: the world's own]")] = None,
    data: Annotated[Path | None, typer.Option(help="lastfm, delicious: a folder or zip. [default: download]")] = None,
    negatives: Annotated[str | None, typer.Option(help="lastfm, delicious: draw them uniform or popular.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="Table: the right action.")] = None,
    no_header: Annotated[bool, typer.Option("--no-header", help="Table: columns go by number, from 1.")] = False,
    fitted: Annotated[bool, typer.Option("--fitted", help="Log: draw clicks from models fitted to it.")] = False,
    actions: Annotated[int | None, typer.Option(help="Log: how many of the most shown to keep. [default: 50]")] = None,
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
    options |= {"actions": actions, "articles": articles, "delay": delay, "slots": slots}
    options |= {"churn": churn or None, "drift": drift or None, "revenue": revenue or None}
    check_report(report, world)
    with progress_bar("Simulating") as progress:
        import armwise
        from armwise.data.worlds.named import open_world

        given = {name: value for name, value in options.items() if value is not None}
        opened = armwise.worlds.FittedLog(world, **given) if fitted else open_world(world, given)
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
