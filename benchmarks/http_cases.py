"""Calls over HTTP from one client, beside Vowpal Wabbit behind Litestar. Both store each call and learn."""

import atexit
import functools
import http.client
import itertools

import msgspec
import numpy as np

from armwise.policies import REGISTRY
from benchmarks.call_cases import TEXTS
from benchmarks.cases import Case, varying
from benchmarks.log_files import FOLDER
from tests.service.servers import Server

PEER = "VW on Litestar"
_names = (f"bandit{number}" for number in itertools.count())


@functools.cache
def server(is_peer):
    if is_peer:
        started = Server(FOLDER / "peer.db", command=("-m", "benchmarks.homemade_service"))
    else:
        started = Server("--data", FOLDER / "service")
    atexit.register(started.kill)
    return started


def client(policy, wait=0):
    """A function that calls a new bandit, or the peer if there is no policy."""
    name, running = next(_names), server(policy is None)
    if policy:
        graph = {"graph": [["u0", "u1"]]} if policy == "colin" else {}
        running.bandit(name, policy=policy, reward_wait_seconds=wait, **graph)
    connection = http.client.HTTPConnection("127.0.0.1", running.port)

    def call(path, body, method="POST"):
        connection.request(method, f"/v1/bandits/{name}/{path}", body)
        response = connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return answer

    return call


def requests(shape, described=False):
    generator = np.random.default_rng(0)

    def features():
        return {f"f{at}": value for at, value in enumerate(generator.normal(size=shape.features).round(4).tolist())}

    return [
        {
            "actions": {one: features() for one in shape.ids} if described else shape.ids,
            "context": features(),
            "user": f"u{at}",
        }
        for at in range(50)
    ]


def rank(policy, shape, described=False):
    call, bodies = client(policy), itertools.cycle(map(msgspec.json.encode, requests(shape, described)))
    return lambda: call("rank", next(bodies))


def rank_batch(policy, shape):
    body = {"requests": list(itertools.islice(itertools.cycle(requests(shape)), shape.events))}
    return functools.partial(client(policy), "rank/batch", msgspec.json.encode(body))


def rank_and_reward(policy, shape):
    call, bodies = client(policy, wait=0.1), itertools.cycle(map(msgspec.json.encode, requests(shape)))

    def step():
        event_id = msgspec.json.decode(call("rank", next(bodies)))["event_id"]
        call("reward", msgspec.json.encode({"event_id": event_id, "reward": 1}))

    return step


def store_items(policy, shape):
    items = {f"item{at}": {"price": at / 7, "brand": f"b{at % 9}"} for at in range(shape.actions)}
    return functools.partial(client(policy), "items", msgspec.json.encode({"items": items}), "PUT")


def cases():
    def case(feature, prepare, policy, label, field, size, calls, **fixed):
        ours, theirs = (varying(field, functools.partial(prepare, one), **fixed) for one in (policy, None))
        return Case(f"HTTP {feature}", label, size, ours, PEER, theirs, calls)

    # Enough calls to span the service's learning, which comes five times a second.
    for name in sorted(REGISTRY):
        described = functools.partial(rank, described=True)
        yield case(f"rank: {name}", described, TEXTS.get(name, name), "{} described actions", "actions", 2, 300)
    yield case("rank: auto", rank, "auto", "{} actions, 3 features", "actions", 2, 300)
    yield case("rank: auto", rank, "auto", "{} actions, 3 features", "actions", 1000, 30)
    yield case("rank: auto", rank, "auto", "2 actions, {} features", "features", 100, 200, actions=2)
    yield case("rank: auto", rank, "auto", "20 actions, ids of {} letters", "id_length", 25, 300)
    yield case("rank + reward: auto", rank_and_reward, "auto", "{} actions, 3 features", "actions", 2, 200)
    yield case("rank/batch: auto", rank_batch, "auto", "{} requests, 20 actions", "events", 100, 20)
    yield case("items: auto", store_items, "auto", "{} items, 2 features", "actions", 1000, 5)
