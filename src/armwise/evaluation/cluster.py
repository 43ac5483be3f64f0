"""Send the grid's jobs to a Dask cluster."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

SCHEDULER_PATIENCE, WORKER_PATIENCE = 10.0, 60.0  # seconds


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def threads(self) -> int:
        """How many jobs can run at once. It waits a while for a first worker."""
        deadline = time.monotonic() + WORKER_PATIENCE
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise ValueError(f"the cluster has no workers: start some with `dask worker {self._address}`")
            time.sleep(0.2)
        return int(threads)

    def map(self, job: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
        """Results in order. The scheduler runs a lost worker's jobs again elsewhere."""
        from distributed import KilledWorker

        # The job travels once, as a task: scattered data would be lost with the worker that held it.
        shared = self._client.submit(functools.partial(_same, job), pure=False)
        futures = [self._client.submit(functools.partial(_call, cell), shared, pure=False) for cell in arguments]
        try:
            yield from map(self._result, futures)
        except KilledWorker:
            raise ValueError("workers died again and again on one job: give them more memory") from None
        finally:
            self._client.cancel(futures)

    def _result(self, future: Any) -> Any:
        from distributed.client import FutureCancelledError

        while True:
            try:
                return future.result(timeout=SCHEDULER_PATIENCE)
            except FutureCancelledError:
                raise ValueError(f"lost the scheduler at {self._address}: start it and run again") from None
            except TimeoutError:
                if future.status == "error":
                    raise
                self.threads()


_CURRENT: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
current_cluster = _CURRENT.get


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Inside, every grid runs on the Dask scheduler at `address`. `None` changes nothing."""
    if address is None:
        yield
        return
    if not isinstance(address, str) or not address.strip():
        raise ValueError(f"cluster must be a scheduler's address, such as tcp://127.0.0.1:8786, not {address!r:.60}")
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a cluster needs Dask: pip install 'armwise[cluster]'") from None
    try:
        client: Any = Client(address, timeout=SCHEDULER_PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address} ({error}): start one with `dask scheduler`") from None
    token = _CURRENT.set(Cluster(client, address))
    try:
        yield
    finally:
        _CURRENT.reset(token)
        client.close()


def _same(value: Any) -> Any:
    return value


def _call(arguments: tuple[Any, ...], job: Callable[..., Any]) -> Any:
    return job(*arguments)
