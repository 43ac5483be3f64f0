"""Azure Personalizer's rank, reward and activate calls, on the bandit `default`."""

import uuid
from typing import Any

import msgspec
from litestar import post

from armwise.features.encoder import MAX_DEPTH
from armwise.service.messages import Amount, Answer, Key, Reward, decode
from armwise.service.replies import Call, Reply, as_json, body_of, last_segments, service_of
from armwise.service.service import DEFAULT

# azure-ai-personalizer uses the first prefix, and azure-cognitiveservices-personalizer the second.
_PREFIXES = ("/personalizer", "/personalizer/v1.0")


class _Action(msgspec.Struct):
    id: str
    features: list[Any] | None = None


class _Rank(msgspec.Struct, rename="camel"):
    actions: list[_Action]
    context_features: list[Any] | None = None
    excluded_actions: list[str] | None = None
    event_id: str | None = None
    defer_activation: bool | None = None


class _Reward(msgspec.Struct):
    value: Amount


@post([f"{prefix}/rank" for prefix in _PREFIXES])
async def personalizer_rank(request: Call) -> Reply:
    asked = decode(body_of(request), _Rank)
    translated = {
        "actions": [{"id": action.id, "features": _public(action.features)} for action in asked.actions],
        "context": _public(asked.context_features),
        "exclude": asked.excluded_actions,
        "event_id": asked.event_id or None,
        "deferred": bool(asked.defer_activation),
        "probabilities": True,
    }
    answer = decode(await service_of(request).rank(DEFAULT, msgspec.json.encode(translated)), Answer)
    chances = dict(zip(answer.ranking, answer.probabilities or (), strict=True))
    chances |= {action.id: 0.0 for action in asked.actions if action.id not in chances}
    ranking = [{"id": action, "probability": chance} for action, chance in chances.items()]
    return as_json({"ranking": ranking, "eventId": answer.event_id, "rewardActionId": answer.action}, 201)


@post([f"{prefix}/events/{{rest:path}}" for prefix in _PREFIXES], status_code=204)
async def personalizer_event(request: Call) -> None:
    (folder, named, verb), service = last_segments(request, 3), service_of(request)
    if folder != "events" or verb not in ("reward", "activate"):
        raise ValueError("the calls on an event are /events/{id}/reward and /events/{id}/activate")
    event_id = decode(msgspec.json.encode(named), Key)
    if verb == "activate":
        await service.activate(DEFAULT, event_id)
    else:
        # These clients cannot mark a retry, so under `sum` every call counts.
        value = decode(body_of(request), _Reward).value
        await service.reward(DEFAULT, [Reward(event_id, value, reward_id=uuid.uuid4().hex)])


def _public(value: Any, depth: int = 0) -> Any:
    """Personalizer ignores features whose names start with an underscore."""
    if depth > MAX_DEPTH:
        raise ValueError(f"features are nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        return {name: _public(member, depth + 1) for name, member in value.items() if not name.startswith("_")}
    return [_public(member, depth + 1) for member in value] if isinstance(value, list) else value


ROUTES = [personalizer_rank, personalizer_event]
