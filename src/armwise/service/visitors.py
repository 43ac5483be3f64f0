"""Simulated visitors to a news site, for `armwise demo --live`."""

import asyncio
import random

import msgspec

from armwise.service.errors import Unavailable
from armwise.service.messages import Answer, Reward, decode
from armwise.service.service import Service

NAME = "simulated-news"
_TOPICS = ("politics", "sport", "music", "science", "travel", "food")
_FAVOURITES = {
    ("morning", "phone"): "politics",
    ("morning", "laptop"): "science",
    ("evening", "phone"): "music",
    ("evening", "laptop"): "sport",
}
_FAVOURITE_CLICKS, _OTHER_CLICKS = 0.3, 0.06
_VISITS_A_STEP, _STEP_SECONDS = 40, 0.1
_WAIT_SECONDS, _MEAN_CLICK_SECONDS = 1, 0.25


async def open_site(service: Service, policy: str) -> None:
    settings = {"policy": policy, "reward_wait_seconds": _WAIT_SECONDS, "holdout": 0.1, "retention_events": 100_000}
    await service.configure(NAME, msgspec.json.encode(settings))


async def visit_for_ever(service: Service, seed: int) -> None:
    dice = random.Random(seed)
    async with asyncio.TaskGroup() as visits:
        while True:
            for _ in range(_VISITS_A_STEP):
                visits.create_task(_visit(service, dice))
            await asyncio.sleep(_STEP_SECONDS)


async def _visit(service: Service, dice: random.Random) -> None:
    (time, device), favourite = dice.choice(list(_FAVOURITES.items()))
    request = {"actions": _TOPICS, "context": {"time": time, "device": device}, "user": dice.randrange(50_000)}
    try:
        answer = decode(await service.rank(NAME, msgspec.json.encode(request)), Answer)
        if dice.random() < (_FAVOURITE_CLICKS if answer.action == favourite else _OTHER_CLICKS):
            # A few clicks come too late, as real ones do.
            await asyncio.sleep(dice.expovariate(1 / _MEAN_CLICK_SECONDS))
            await service.reward(NAME, [Reward(answer.event_id, 1.0)])
    except Unavailable:
        return
