"""Kill a loaded server again and again, then check every promise. The visits are simulated."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx

from armwise.engine.ledger import EARNED
from armwise.service.book import read_standings
from armwise.service.database import Database
from armwise.service.replica import rebuild
from armwise.service.snapshots import load_learner
from tests.service.servers import Server, weights

_CLIENTS = 4
_BATCH = 10


def survive_kills(folder, kills, policy, seconds_between=1.0):
    with Server("--data", folder, "--snapshot-seconds", 0.7) as server:
        bandit = server.bandit("shop", policy=policy, reward_wait_seconds=1, aggregation="sum")
        stop, dice = threading.Event(), random.Random(0)
        with ThreadPoolExecutor(_CLIENTS) as clients:
            visits = [clients.submit(_visit, server, client, stop) for client in range(_CLIENTS)]
            try:
                for _ in range(kills):
                    time.sleep(seconds_between * dice.uniform(0.5, 1.5))
                    server.kill()
                    server.start()
            finally:
                stop.set()
        ranked = [call for visit in visits for call in visit.result()[0]]
        rewarded = [call for visit in visits for call in visit.result()[1]]
        # Without further snapshots, the earlier one is sure to have log after it.
        server.kill()
        server.arguments[-1] = "3600"
        server.start()
        bandit.rank()
        status, served = bandit.end_waits(), bandit.model()

        assert status["decisions"] == status["learned"] == served.events == len(ranked) + 1
        assert status["unknown"] == 0
        assert served.engine.ledger.totals[:, EARNED].sum() == len(rewarded) - status["late"] > 0
        for start in range(0, len(ranked), 1000):
            requests, answers = zip(*ranked[start : start + 1000], strict=True)
            assert bandit.rank_many(requests) == list(answers)
            assert set(bandit.reward_many(rewarded[start : start + 1000])) <= {"duplicate"}

        with closing(Database(folder)) as database:
            shop = next(one for one in database.read(read_standings) if one.name == "shop")
            earlier = load_learner(database, shop.id, earliest=True).progress.closed
            assert earlier < status["learned"]
            assert weights(rebuild(database, shop.id, earliest=True).bandit) == weights(served)
    return {
        "kills": kills,
        "decisions acknowledged": len(ranked),
        "rewards acknowledged": len(rewarded),
        "rewards retried after they were stored": status["duplicate"],
        "late rewards": status["late"],
        "events replayed on the earlier snapshot": status["learned"] - earlier,
    }


def _visit(server, client, stop):
    dice, ranked, rewarded = random.Random(client), [], []
    with server.client() as http:

        def insist(path, body):
            for _ in range(2400):
                try:
                    return http.post(f"/v1/bandits/shop/{path}", json=body).raise_for_status().json()
                except httpx.TransportError:
                    time.sleep(0.1)
            raise TimeoutError("the server did not come back")

        while not stop.is_set():
            requests = [
                {"actions": ["a", "b", "c"], "context": {"age": dice.random()}, "event_id": f"{client}-{number}"}
                for number in range(len(ranked), len(ranked) + (_BATCH if client == 0 else 1))
            ]
            if client == 0:
                answers = insist("rank/batch", {"requests": requests})["results"]
            else:
                answers = [insist("rank", requests[0])]
            ranked += zip(requests, answers, strict=True)
            if dice.random() < 0.5:
                rewarded.append({"event_id": answers[0]["event_id"], "reward": 1, "reward_id": "purchase"})
                insist("reward", rewarded[-1])
    return ranked, rewarded
