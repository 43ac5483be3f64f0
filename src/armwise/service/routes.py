"""The HTTP API. `takes` and `gives` name each call's messages for the OpenAPI document."""

from typing import Annotated

import msgspec
from litestar import Response, delete, get, head, post, put
from prometheus_client import CONTENT_TYPE_LATEST

from armwise.service.erasure import erase_user
from armwise.service.errors import Unavailable
from armwise.service.gate import reward_one
from armwise.service.messages import (
    MAX_BATCH,
    Activation,
    Answer,
    Answers,
    Items,
    Rank,
    RankBatch,
    Receipt,
    Receipts,
    Reward,
    RewardBatch,
    SettingsChange,
    Status,
    decode,
)
from armwise.service.replies import Call, Reply, as_json, body_of, last_segments, service_of

BANDIT = "/v1/bandits/{name:str}"


class _UnreadBatch(msgspec.Struct, forbid_unknown_fields=True):
    """Each request is stored as it was sent."""

    requests: Annotated[list[msgspec.Raw], msgspec.Meta(max_length=MAX_BATCH)]


class Erasure(msgspec.Struct):
    events_deleted: int


@get("/v1/bandits", gives=list[Status])
async def list_bandits(request: Call) -> Reply:
    """Every bandit's settings and counts."""
    await service_of(request).replicas.refresh()
    return as_json(await service_of(request).statuses())


@put(BANDIT, takes=SettingsChange, gives=Status)
async def configure(request: Call, name: str) -> Reply:
    """Create a bandit, or change its settings."""
    return as_json(await service_of(request).configure(name, body_of(request) or b"{}"))


@get(BANDIT, gives=Status)
async def status(request: Call, name: str) -> Reply:
    """A bandit's settings and counts."""
    return as_json(await service_of(request).status(name))


@delete(BANDIT)
async def delete_bandit(request: Call, name: str) -> None:
    """Delete a bandit with its log and its model."""
    await service_of(request).delete(name)


@post(f"{BANDIT}/rank", takes=Rank, gives=Answer, status_code=200)
async def rank(request: Call, name: str) -> Reply:
    """Choose an action. A repeated event_id gets the same answer, or 409 if the body differs."""
    return as_json(await service_of(request).rank(name, body_of(request)))


@post(f"{BANDIT}/rank/batch", takes=RankBatch, gives=Answers, status_code=200)
async def rank_batch(request: Call, name: str) -> Reply:
    """Make many decisions: all of them, or none."""
    answers = await service_of(request).rank_many(name, decode(body_of(request), _UnreadBatch).requests)
    return as_json(b'{"results":[%b]}' % b",".join(answers))


@post(f"{BANDIT}/reward", takes=Reward, gives=Receipt, status_code=200)
async def reward(request: Call, name: str) -> Reply:
    """Say what a decision earned. A retry counts once."""
    return as_json(await reward_one(service_of(request), name, body_of(request)))


@post(f"{BANDIT}/reward/batch", takes=RewardBatch, gives=Receipts, status_code=200)
async def reward_batch(request: Call, name: str) -> Reply:
    """Store many rewards: all of them, or none."""
    outcomes = await service_of(request).reward(name, decode(body_of(request), RewardBatch).requests)
    return as_json(Receipts([Receipt(outcome) for outcome in outcomes]))


@post(f"{BANDIT}/activate", takes=Activation, gives=Receipt, status_code=200)
async def activate(request: Call, name: str) -> Reply:
    """Say that a deferred decision was shown, so that it is learned."""
    return as_json(
        Receipt(await service_of(request).activate(name, str(decode(body_of(request), Activation).event_id)))
    )


@put(f"{BANDIT}/items", takes=Items, gives=Status)
async def store_items(request: Call, name: str) -> Reply:
    """Add items or replace their features. Items that are not listed stay."""
    return as_json(await service_of(request).store_items(name, decode(body_of(request), Items).items))


@delete(f"{BANDIT}/items/{{item:path}}", gives=Status, status_code=200)
async def remove_item(request: Call, name: str) -> Reply:
    """Drop an item's features and what was learned about its id."""
    return as_json(await service_of(request).remove_items(name, [_id_after(request, "items")]))


@delete(f"{BANDIT}/users/{{user:path}}", gives=Erasure, status_code=200)
async def delete_user(request: Call, name: str) -> Reply:
    """Delete a user's events, rewards and own weights, and the snapshots that hold them."""
    replica = await service_of(request).replicas.named(name)
    return as_json(Erasure(await erase_user(replica, _id_after(request, "users"))))


@get(f"{BANDIT}/model", media_type="application/octet-stream")
async def download_model(request: Call, name: str) -> Reply:
    """The model as a file for armwise.load."""
    return Response(await service_of(request).model_file(name), media_type="application/octet-stream")


@get("/health", gives=dict[str, str])
async def health(request: Call) -> Reply:
    """200 while calls can be stored, else 503. It needs no key."""
    _require_health(request)
    return as_json({"status": "ok"})


@head("/health")
async def health_status(request: Call) -> None:
    """The same, without a body."""
    _require_health(request)


@get("/metrics", media_type="text/plain")
async def metrics(request: Call) -> Reply:
    """Prometheus metrics."""
    text = request.app.state.metrics.text(await service_of(request).statuses())
    return Response(text, headers={"content-type": CONTENT_TYPE_LATEST})


def _require_health(request: Call) -> None:
    if not service_of(request).replicas.are_healthy:
        raise Unavailable("the database is failing")


def _id_after(request: Call, folder: str) -> str:
    before, found = last_segments(request, 2)
    if before != folder:
        raise ValueError("percent-encode the slashes in an id")
    return found


ROUTES = [
    *(list_bandits, configure, status, delete_bandit, rank, rank_batch, reward, reward_batch, activate),
    *(store_items, remove_item, delete_user, download_model, health, health_status, metrics),
]
