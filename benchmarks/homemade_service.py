"""The peer for the service: Vowpal Wabbit behind Litestar, as a team would put it together.

Every body is on disk before its answer, with group commit. Decisions wait in memory, and each is learned when its
reward comes or, with a reward of 0, after a hundred more. Nothing is joined again after a crash.
"""

import functools
import itertools
import random

import msgspec
import vowpalwabbit
from litestar import Litestar, Request, route

from benchmarks.bare_endpoint import main

WAITING = 100


@functools.cache
def workspace(actions):
    """With actions that have no features, the mode for a fixed number of them is far faster."""
    return vowpalwabbit.Workspace(f"--cb_explore {actions} --quiet" if actions else "--cb_explore_adf -q ca --quiet")


def spelled(features):
    return " ".join(f"{name}={value}" if type(value) is str else f"{name}:{value}" for name, value in features.items())


class Decider:
    def __init__(self):
        self.waiting, self.stored, self.numbers = {}, {}, itertools.count()

    def rank(self, request):
        actions, context = request["actions"], f"|c {spelled(request['context'])} {request.get('user', '')}"
        if isinstance(actions, list) and actions[0] in self.stored:
            actions = {one: self.stored[one] for one in actions}
        if isinstance(actions, dict):
            model, text = workspace(0), [f"shared {context}", *(f"|a {one} {spelled(actions[one])}" for one in actions)]
        else:
            model, text = workspace(len(actions)), context
        ids, chances = list(actions), model.predict(text)
        (pick,) = random.choices(range(len(ids)), chances)
        event_id = f"{next(self.numbers):x}"
        self.waiting[event_id] = model, text, pick, chances[pick]
        if len(self.waiting) > WAITING:
            self.reward({"event_id": next(iter(self.waiting)), "reward": 0})
        ranking = [ids[at] for at in sorted(range(len(ids)), key=chances.__getitem__, reverse=True)]
        return {"event_id": event_id, "action": ids[pick], "probability": chances[pick], "ranking": ranking}

    def reward(self, request):
        if request["event_id"] not in self.waiting:
            return {"status": "late"}
        model, text, pick, chance = self.waiting.pop(request["event_id"])
        if isinstance(text, list):
            text[pick + 1] = f"0:{-request['reward']}:{chance} {text[pick + 1]}"
        model.learn(text if isinstance(text, list) else f"{pick + 1}:{-request['reward']}:{chance} {text}")
        return {"status": "accepted"}

    def items(self, request):
        self.stored |= request["items"]
        return {"items": len(self.stored)}


def make_app(store):
    decider = Decider()

    @route("/v1/bandits/{name:str}/{call:path}", http_method=["POST", "PUT"], status_code=200)
    async def answer(request: Request) -> bytes:
        body, (_, call, *is_batch) = await request.body(), request.path_params["call"].split("/")
        asked, step = msgspec.json.decode(body), getattr(decider, call)
        reply = {"results": [step(one) for one in asked["requests"]]} if is_batch else step(asked)
        await store.keep(body)
        return msgspec.json.encode(reply)

    return Litestar([answer], logging_config=None, request_max_body_size=None)


if __name__ == "__main__":
    main(make_app)
