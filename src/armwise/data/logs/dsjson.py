"""Vowpal Wabbit's `dsjson`, which Azure Personalizer also wrote. Its events become the rows of a table."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from armwise.data.data_frames import series_of
from armwise.data.json_lines import decoded
from armwise.data.rows import Rows
from armwise.data.tables import Table
from armwise.data.text_files import read_blocks
from armwise.features.encoder import MAX_DEPTH
from armwise.features.frames import WHOLE_CONTEXT

WEIGHT = "1/(1 - pdrop)"
ROLES = {"action": "_labelIndex", "reward": "-_label_cost", "probability": "_label_probability", "candidates": "_multi"}
_COLUMNS = (*ROLES.values(), WEIGHT, "Timestamp", WHOLE_CONTEXT)
_Object = dict[str, msgspec.Raw]  # whose values are parsed only if they must be
_Action = tuple[str | None, msgspec.Raw]  # its tag and its features
_ACTIONS = msgspec.json.Decoder(list[msgspec.Raw])
_SENT = msgspec.json.Decoder(list[_Object | None] | None)
_NULL = msgspec.Raw(b"null")


class _Event(msgspec.Struct, gc=False):
    cost: float | msgspec.UnsetType = msgspec.field(name="_label_cost", default=msgspec.UNSET)
    index: int | None = msgspec.field(name="_labelIndex", default=None)
    probability: float | None = msgspec.field(name="_label_probability", default=None)
    is_skipped: Any = msgspec.field(name="_skipLearn", default=False)
    time: Any = msgspec.field(name="Timestamp", default=None)
    c: _Object = {}
    pdrop: float = 0.0


def looks_like_dsjson(lines: Sequence[str]) -> bool:
    return lines[0].lstrip().startswith("{") and any('"_multi"' in line and '"c"' in line for line in lines[:100])


class DsjsonTable(Table):
    def _read(self, path: Path) -> Iterator[Rows]:
        counts, firsts, decode = Counter[str](), dict[str, int](), msgspec.json.Decoder(_Event, strict=False).decode
        for block in read_blocks(path, self.dialect.encoding, progress=self.progress):
            (events, numbers), rows, lines = decoded(block, path, decode), [], []
            # Most events repeat an earlier one's actions, if not all of them in the same order.
            offer_of = functools.cache(functools.partial(_offer, functools.cache(_action)))
            for event, line in zip(events, numbers.tolist(), strict=True):
                if event.is_skipped or event.cost is msgspec.UNSET:
                    why = "marked _skipLearn" if event.is_skipped else "without a label"
                    counts[why] += 1
                    firsts.setdefault(why, line)
                    continue
                try:
                    rows.append(_row(event, event.cost, *offer_of(bytes(event.c.get("_multi", _NULL)))))
                except (msgspec.DecodeError, ValueError, RecursionError) as error:
                    raise ValueError(f"{path}, line {line}: {error}") from None
                lines.append(line)
            if rows:
                columns = map(series_of, _COLUMNS, map(list, zip(*rows, strict=True)))
                yield Rows(pl.DataFrame(list(columns)), np.array(lines), str(path), "line")
        for why, count in counts.items():
            self.notes[f"{path}: events {why} set aside: {count:,} (first: line {firsts[why]})."] = None


def _row(event: _Event, cost: float, ids: list[str], offer: str) -> tuple[Any, ...]:
    if event.index is None:
        raise ValueError("the event has a _label_cost, but no _labelIndex")
    if not 0 <= event.index < len(ids):
        raise ValueError(f"_labelIndex is {event.index}, but _multi lists {len(ids)} actions")
    if not 0 <= event.pdrop < 1:
        raise ValueError(f"pdrop must be at least 0 and below 1, not {event.pdrop}")
    context = _context(event.c)
    return ids[event.index], 0.0 - cost, event.probability, offer, 1 / (1 - event.pdrop), event.time, context


def _offer(action_of: Callable[[bytes], _Action], multi: bytes) -> tuple[list[str], str]:
    """The actions' ids, and the JSON of their features by id."""
    try:
        actions = list(map(action_of, map(bytes, _ACTIONS.decode(multi))))
    except msgspec.ValidationError as error:
        raise ValueError(f"_multi must list the actions as objects ({error})") from None
    offer = {str(at) if tag is None else tag: features for at, (tag, features) in enumerate(actions)}
    if len(offer) < len(actions):
        offer = {str(at): features for at, (_, features) in enumerate(actions)}
    return list(offer), msgspec.json.encode(offer).decode()


def _action(text: bytes) -> _Action:
    values = msgspec.json.decode(text, type=_Object)
    tag = str(msgspec.json.decode(values["_tag"])) if "_tag" in values else None
    # Personalizer logged an action's id under `i`, and the features that it was sent under `j`.
    is_wrapped = "i" in values and values.keys() <= {"_tag", "i", "j"}
    if is_wrapped and msgspec.json.decode(values["i"]) == {"constant": 1, "id": tag}:
        return tag, msgspec.Raw(msgspec.json.encode(_features(msgspec.json.decode(values.get("j", _NULL)))))
    return tag, msgspec.Raw(_as_features(values))


def _context(values: _Object) -> str:
    """Personalizer logged the objects that it was sent under `FromUrl`. They become one, unless a name repeats."""
    if "FromUrl" not in values:
        return _as_features(values)
    sent = _SENT.decode(values.pop("FromUrl")) or ()
    parts = [values, *filter(None, sent)]
    merged = {name: value for part in parts for name, value in part.items()}
    return _as_features(merged) if len(merged) == sum(map(len, parts)) else f"[{','.join(map(_as_features, parts))}]"


def _as_features(values: _Object) -> str:
    """As JSON, which is parsed only if a name further in may start with an underscore."""
    text = msgspec.json.encode({name: value for name, value in values.items() if name[:1] != "_"}).decode()
    return msgspec.json.encode(_features(msgspec.json.decode(text))).decode() if '"_' in text or '"\\' in text else text


def _features(value: Any, depth: int = 0) -> Any:
    """Names that start with an underscore are no features."""
    if depth > MAX_DEPTH:
        raise ValueError(f"features are nested more than {MAX_DEPTH} levels deep")
    if type(value) is dict:
        return {name: _features(inner, depth + 1) for name, inner in value.items() if name[:1] != "_"}
    return [_features(inner, depth + 1) for inner in value] if type(value) is list else value
