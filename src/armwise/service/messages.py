"""What clients send and get, and the limits on it."""

import functools
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

MAX_BODY = 1 << 20
MAX_BULK_BODY = 16 << 20  # batches, items and settings
MAX_ACTIONS = 10_000
MAX_FEATURES = 5_000  # of the context and one shown action; a linear policy's cost goes by their square
MAX_BATCH = 1_000
MAX_BANDITS = 100
MAX_REWARDS = 1_000  # of one event
MAX_SLATE = 100
MAX_ID = 256
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

_Text = Annotated[str, Meta(max_length=MAX_ID)]
_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Id = _Text | _Whole
# These are stored as text, which PostgreSQL wants free of NUL.
Key = Annotated[str, Meta(min_length=1, max_length=MAX_ID, pattern=r"^[^\x00]*$")]
Amount = Annotated[float, Meta(ge=-1e30, le=1e30)]
_Share = Annotated[float, Meta(ge=0, le=1)]
Blob = bytes | bytearray
Message = TypeVar("Message")


class Settings(Struct, forbid_unknown_fields=True, frozen=True):
    policy: Annotated[str, Meta(max_length=10_000)] = "auto"
    floor: _Share = 0.05
    reward_wait_seconds: Annotated[float, Meta(ge=0, le=90 * 86_400)] = 600
    default_reward: Amount | None = 0
    aggregation: Literal["earliest", "sum"] = "earliest"
    holdout: _Share = 0
    categorical: Annotated[tuple[_Text, ...], Meta(max_length=1_000)] = ()
    retention_days: Annotated[float, Meta(gt=0, le=36_500)] = 30
    retention_events: Annotated[int, Meta(ge=0, le=10**12)] = 10_000_000


class SettingsChange(Settings, frozen=True):
    """Settings that are left out keep their values."""

    graph: Annotated[list[tuple[Id, Id]], Meta(min_length=1)] | None = None


class Described(Struct, forbid_unknown_fields=True):
    id: Id
    features: Any = None


Actions = (
    Annotated[list[Id | Described], Meta(max_length=MAX_ACTIONS)]
    | Annotated[dict[_Text, Any], Meta(max_length=MAX_ACTIONS)]
)


class Rank(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Without `actions`, all stored items are the candidates."""

    actions: Actions | None = None
    context: Any = None
    user: Key | _Whole | None = None
    exclude: Annotated[list[Id], Meta(max_length=MAX_ACTIONS)] | None = None
    k: Annotated[int, Meta(ge=1, le=MAX_SLATE)] = 1
    event_id: Key | None = None
    deferred: bool = False
    probabilities: bool = False


class Answer(Struct, omit_defaults=True):
    """`actions` and `slot_probabilities` come with k > 1; `probabilities` go by `ranking`."""

    event_id: str
    action: str | int
    probability: float
    ranking: list[str | int]
    actions: list[str | int] | None = None
    slot_probabilities: list[float] | None = None
    probabilities: list[float] | None = None
    holdout: bool = False


class Reward(Struct, forbid_unknown_fields=True):
    event_id: Key
    reward: Amount
    action: Id | None = None
    reward_id: Key | None = None


class Activation(Struct, forbid_unknown_fields=True):
    event_id: Key


Outcome = Literal["accepted", "held", "late", "duplicate"]


class Receipt(Struct):
    status: Outcome


class RankBatch(Struct, forbid_unknown_fields=True):
    requests: Annotated[list[Rank], Meta(max_length=MAX_BATCH)]


class RewardBatch(Struct, forbid_unknown_fields=True):
    requests: Annotated[list[Reward], Meta(max_length=MAX_BATCH)]


class Answers(Struct):
    results: list[Answer]


class Receipts(Struct):
    results: list[Receipt]


class Items(Struct, forbid_unknown_fields=True):
    items: Actions


class Status(Settings, frozen=True, kw_only=True):
    """A bandit's settings and counts. decisions = pending + learned + skipped."""

    name: str
    serving: str
    training: bool
    decisions: int
    pending: int
    learned: int
    defaulted: int
    skipped: int
    unlearnable: int
    late: int
    duplicate: int
    unknown: int
    items: int
    log_position: int


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = functools.cache(msgspec.json.Decoder)


def decode(body: Blob | msgspec.Raw, kind: type[Message]) -> Message:
    try:
        message: Message = _decoder(kind).decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"cannot read the body: {error!s:.300}") from None
    except RecursionError:
        raise ValueError("the body is nested too deeply") from None
    return message


def offered(actions: Actions | None) -> Any:
    """Actions as `Bandit` takes them: a list of ids, or a mapping of id to features."""
    if not isinstance(actions, list) or Described not in map(type, actions):
        return actions
    described = dict((one.id, one.features) if isinstance(one, Described) else (one, None) for one in actions)
    if len(described) < len(actions):
        raise ValueError("an action is listed twice")
    return described
