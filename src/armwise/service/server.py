"""Put the parts together and listen."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Coroutine, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from granian.constants import HTTPModes, Interfaces
from granian.server.embed.asyncio import Server
from litestar import Litestar, Response
from litestar.datastructures import State
from litestar.exceptions import HTTPException

from armwise.service import dashboard, personalizer, routes
from armwise.service.database import Database
from armwise.service.errors import Refusal
from armwise.service.gate import App, Gate, error_reply, is_loopback
from armwise.service.metrics import Metrics
from armwise.service.openapi import openapi
from armwise.service.replies import Call, Reply
from armwise.service.service import Service

KEY_SETTING = "ARMWISE_API_KEY"
_MOST_CONNECTIONS = 20_000
_GOODBYE_SECONDS = 5
Companion = Callable[[Service, str], Coroutine[Any, Any, None]]


def serve(
    location: Path | str,
    companion: Companion,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    models: Mapping[str, Path] | None = None,
    snapshot_seconds: float = 60,
    max_waiting: int = 1_000,
) -> None:
    """Serve until interrupted. `companion` is started with the service and its URL once calls are being taken."""
    key = os.environ.get(KEY_SETTING, "").strip() or None
    address, port = free_address(host, port, has_key=key is not None)
    logging.basicConfig(format="%(asctime)s armwise: %(message)s")
    if sys.stderr.isatty():
        print("Loading (the first run compiles)...", file=sys.stderr)

    async def run(database: Database) -> None:
        service, metrics = Service(database, snapshot_seconds), Metrics()

        async def accompany(url: str) -> None:
            await asyncio.gather(service.replicas.keep_time(), companion(service, url))

        async with service.running(models or {}):
            await listen(Gate(_router(service, metrics), service, metrics, key, max_waiting), address, port, accompany)

    with closing(Database(location, serving=True)) as database:
        run_loop(run(database))


def free_address(host: str, port: int, *, has_key: bool) -> tuple[str, int]:
    """Granian would share a port with another Granian without a word, so it is tried here first."""
    try:
        family, _, _, _, (address, *_) = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not has_key and not is_loopback(str(address)):
            raise ValueError(f"other machines can reach {host}, so it needs a key: set {KEY_SETTING}")
        with socket.create_server((address, port), family=family) as trial:
            return str(address), trial.getsockname()[1]
    except OSError as error:
        raise OSError(f"cannot listen on {host}:{port} ({error.strerror}): change --host or --port") from error


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import uvloop

        uvloop.run(main)


async def listen(app: App, address: str, port: int, accompany: Callable[[str], Coroutine[Any, Any, None]]) -> None:
    # Embedded, the server is this one process: a `kill -9` leaves no worker behind.
    server = Server(
        app,
        address,
        port,
        interface=Interfaces.ASGINL,
        http=HTTPModes.http1,
        websockets=False,
        backlog=4096,
        backpressure=_MOST_CONNECTIONS,
        log_enabled=False,
    )
    loop, interrupted = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(interrupted.set))
    # A full collection over all that is loaded by now would hold every call up.
    gc.freeze()
    gc.set_threshold(20_000)

    async def begin() -> None:
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        while True:
            try:
                (await asyncio.open_connection(reachable, port))[1].close()
                break
            except OSError:
                await asyncio.sleep(0.02)
        await accompany(f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}")

    serving = asyncio.create_task(server.serve())
    tasks: list[asyncio.Task[Any]] = [serving, asyncio.create_task(begin()), asyncio.create_task(interrupted.wait())]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks[1:]:
        task.cancel()
    server.stop()  # type: ignore[no-untyped-call]
    await asyncio.wait([serving], timeout=_GOODBYE_SECONDS)
    for task in done:
        task.result()


def _router(service: Service, metrics: Metrics) -> Litestar:
    return Litestar(
        [*routes.ROUTES, *personalizer.ROUTES, *dashboard.ROUTES, openapi],
        state=State({"service": service, "metrics": metrics}),
        exception_handlers={Exception: _refuse},
        openapi_config=None,
        logging_config=None,
    )


def _refuse(_: Call, error: Exception) -> Reply:
    status, headers, body = error_reply(
        Refusal(error.status_code, error.detail) if isinstance(error, HTTPException) else error
    )
    return Response(body, status_code=status, headers=headers, media_type="application/json")
