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

_Text = Annotated[str, Meta(min_length=1, max_length=MAX_ID)]
_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Id = _Text | _Whole
# These are stored as text, which PostgreSQL wants free of NUL.
Key = Annotated[str, Meta(min_length=1, max_length=MAX_ID, pattern=r"^[^\x00]*$")]
_KeyOrNumber = Key | _Whole  # 1 and "1" are one id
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
    """Settings that are left out keep their values. So do null ones, but for `default_reward`."""

    graph: Annotated[list[tuple[Id, Id]], Meta(min_length=1)] | None = None
    accept_loss: bool = False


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
    user: _KeyOrNumber | None = None
    exclude: Annotated[list[Id], Meta(max_length=MAX_ACTIONS)] | None = None
    k: Annotated[int, Meta(ge=1, le=MAX_SLATE)] | None = None
    event_id: _KeyOrNumber | None = None
    deferred: bool | None = None
    probabilities: bool | None = None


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
    event_id: _KeyOrNumber
    reward: Amount | bool
    action: Id | None = None
    reward_id: _KeyOrNumber | None = None


class Activation(Struct, forbid_unknown_fields=True):
    event_id: _KeyOrNumber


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
    training_error: str | None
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
    model_events: int
    log_position: int


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = functools.cache(msgspec.json.Decoder)


def decode(body: Blob | msgspec.Raw, kind: type[Message]) -> Message:
    try:
        message: Message = _decoder(kind).decode(body)
    except msgspec.ValidationError as error:
        raise ValueError(f"cannot read the body: {error!s:.300}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        place = re.search(r"\(byte (\d+)\)", str(error))
        end = int(place[1]) + 10 if place else len(body)
        near = bytes(body)[max(end - 50, 0) : end].decode(errors="replace")
        raise ValueError(f"cannot read the body as JSON in UTF-8: {error!s:.200}, near {near!r}") from None
    except RecursionError:
        raise ValueError("the body is nested too deeply") from None
    return message


def decode_change(body: bytes) -> tuple[SettingsChange, dict[str, Any]]:
    """A change, and the settings that it gives."""
    fields = decode(body, dict[str, msgspec.Raw])
    given = {name: raw for name, raw in fields.items() if bytes(raw) != b"null" or name == "default_reward"}
    change = decode(msgspec.json.encode(given), SettingsChange)
    return change, {name: getattr(change, name) for name in given if name in Settings.__struct_fields__}


def same_rank(one: Blob, other: Blob) -> bool:
    """Whether two bodies ask the same, however they spell it."""
    first, second = (
        (
            asked.actions,
            asked.context,
            asked.user,
            asked.exclude,
            asked.k or 1,
            not asked.deferred,
            not asked.probabilities,
        )
        for asked in (decode(one, Rank), decode(other, Rank))
    )
    return first == second


def offered(actions: Actions | None) -> Any:
    """Actions as `Bandit` takes them: a list of ids, or a mapping of id to features."""
    if not isinstance(actions, list) or Described not in map(type, actions):
        return actions
    described = dict((one.id, one.features) if isinstance(one, Described) else (one, None) for one in actions)
    if len(described) < len(actions):
        raise ValueError("an action is listed twice")
    return described
