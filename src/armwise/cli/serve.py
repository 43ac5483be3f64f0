from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from armwise.cli.options import Json

Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The SQLite folder. [default: armwise-data]")]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="ARMWISE_DATABASE", help="PostgreSQL instead: postgresql://user@host/name."),
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes any free one.")]


def serve(
    data: Data = None,
    database: DatabaseUrl = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs ARMWISE_API_KEY.")] = "127.0.0.1",
    port: Port = 8000,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]FILE", help="Start a new bandit (or default) from a model file. Repeatable."),
    ] = None,
    snapshot_seconds: Annotated[float, typer.Option(min=0.1, help="How often to snapshot and prune.")] = 60,
    max_waiting: Annotated[int, typer.Option(min=1, help="Calls in progress beyond which new ones get 503.")] = 1000,
    as_json: Json = False,
) -> None:
    """Serve decisions over HTTP, join rewards to them, and learn.

    Example: armwise serve --data shop-data --port 8000
    """
    where = location(data, database)
    named = [("default", one) if "=" not in one or Path(one).exists() else one.split("=", 1) for one in model or []]
    with needing_the_extra():
        from armwise.service import server

    async def ready(_: Any, url: str) -> None:
        announce(url, as_json)

    server.serve(
        where,
        ready,
        host=host,
        port=port,
        models={name: Path(file) for name, file in named},
        snapshot_seconds=snapshot_seconds,
        max_waiting=max_waiting,
    )


def location(data: Path | None, database: str | None) -> Path | str:
    if data and database:
        raise ValueError("give --data for SQLite or --database (ARMWISE_DATABASE) for PostgreSQL, not both")
    return database or data or Path("armwise-data")


def announce(url: str, as_json: bool) -> None:
    print(f'{{"url": "{url}"}}' if as_json else f"Serving on {url}, with the dashboard at /. Ctrl+C stops.", flush=True)


@contextmanager
def needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(f"the service needs {error.name}: pip install 'armwise[serve]'") from error
