"""The yardstick for the service: endpoints that only store a request's body durably, with group commit.

`/litestar` is a Litestar route; `/asgi` skips the framework, as the service's rank and reward calls do.
"""

import argparse
import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from litestar import Litestar, Request, post

from armwise.cli.serve import announce
from armwise.service.server import free_address, listen, run_loop


class Store:
    def __init__(self, path):
        self.database = sqlite3.connect(path, check_same_thread=False, cached_statements=512)
        self.database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE bodies (body BLOB)")
        self.waiting, self.has_work = {}, asyncio.Event()

    def keep(self, body):
        stored = asyncio.get_running_loop().create_future()
        self.waiting[stored] = body
        self.has_work.set()
        return stored

    async def run(self):
        thread = ThreadPoolExecutor(1)
        while await self.has_work.wait():
            self.has_work.clear()
            group, self.waiting = self.waiting, {}
            await asyncio.get_running_loop().run_in_executor(thread, self.commit, list(group.values()))
            for stored in group:
                if not stored.done():
                    stored.set_result(None)

    def commit(self, bodies):
        with self.database:
            self.database.execute(f"INSERT INTO bodies VALUES {','.join(['(?)'] * len(bodies))}", bodies)


def make_app(store):
    @post("/litestar", status_code=200)
    async def keep(request: Request) -> bytes:
        await store.keep(await request.body())
        return b"{}"

    routed = Litestar([keep], logging_config=None)

    async def app(scope, receive, send):
        if scope["path"] != "/asgi":
            await routed(scope, receive, send)
            return
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message.get("body", b""), message.get("more_body")
        await store.keep(body)
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": b"{}"})

    return app


def main(make_app):
    parser = argparse.ArgumentParser()
    parser.add_argument("path")
    parser.add_argument("--port", type=int)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    store = Store(options.path)

    async def begin(url):
        announce(url, as_json=True)
        await store.run()

    run_loop(listen(make_app(store), *free_address("127.0.0.1", options.port, has_key=False), begin))


if __name__ == "__main__":
    main(make_app)
