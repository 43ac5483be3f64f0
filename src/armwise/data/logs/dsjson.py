"""Vowpal Wabbit's `dsjson`, which Azure Personalizer also wrote. Its events become the rows of a table."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from armwise.data.json_lines import objects_of
from armwise.data.rows import Rows
from armwise.data.tables import Table
from armwise.data.text_files import Block, read_blocks
from armwise.features.encoder import MAX_DEPTH
from armwise.features.frames import WHOLE_CONTEXT, series_of

WEIGHT = "1/(1 - pdrop)"
ROLES = {"action": "_labelIndex", "reward": "-_label_cost", "probability": "_label_probability", "candidates": "_multi"}
_COLUMNS = (*ROLES.values(), WEIGHT, "Timestamp", WHOLE_CONTEXT)
_REASONS = _MARKED, _UNLABELLED = "marked _skipLearn", "without a label"
_ACTIONS = list[dict[str, Any]]
_KEPT_BYTES = 64 << 20
_Parsed = tuple[Rows | None, dict[str, list[int]]]  # a block's events, and the lines set aside for each reason


class _Label(msgspec.Struct):
    cost: float = msgspec.field(name="_label_cost")
    index: int = msgspec.field(name="_labelIndex")
    c: dict[str, Any]
    probability: float | None = msgspec.field(name="_label_probability", default=None)
    pdrop: float = 0.0


def looks_like_dsjson(lines: Sequence[str]) -> bool:
    return lines[0].lstrip().startswith("{") and any('"_multi"' in line and '"c"' in line for line in lines[:100])


class DsjsonTable(Table):
    """A log is read several times before it is learned from, so its first blocks are kept once they are parsed."""

    _room = _KEPT_BYTES

    @functools.cached_property
    def _kept(self) -> dict[tuple[Path, int, int], _Parsed]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}, "_room": _KEPT_BYTES}

    def _read(self, path: Path) -> Iterator[Rows]:
        counts, firsts = dict.fromkeys(_REASONS, 0), dict[str, int]()
        for block in read_blocks(path, self.dialect.encoding, progress=self.progress):
            key = path, block.first_line, hash(block.text)
            rows, skipped = self._kept.get(key) or _parsed(block, path)
            if key not in self._kept and self._room > 0:
                self._kept[key] = rows, skipped
                self._room -= len(block.text)
            for why, lines in skipped.items():
                counts[why] += len(lines)
                firsts.setdefault(why, lines[0])
            if rows:
                yield rows
        for why, count in counts.items():
            if count:
                self.notes[f"{path}: events {why} set aside: {count:,} (first: line {firsts[why]})."] = None


def _parsed(block: Block, path: Path) -> _Parsed:
    rows, lines, skipped = [], [], dict[str, list[int]]()
    offers: dict[bytes, tuple[list[str], str]] = {}
    events = objects_of(block, path)
    for event, line in events:
        if event.get("_skipLearn") or "_label_cost" not in event:
            skipped.setdefault(_MARKED if event.get("_skipLearn") else _UNLABELLED, []).append(line)
            continue
        try:
            rows.append(_row(event, offers))
        except (msgspec.ValidationError, ValueError) as error:
            list(events)  # Broken JSON further on is the graver fault, and is named first.
            raise ValueError(f"{path}, line {line}: {error}") from None
        lines.append(line)
    if not rows:
        return None, skipped
    columns = zip(_COLUMNS, zip(*rows, strict=True), strict=True)
    frame = pl.DataFrame([series_of(name, list(values)) for name, values in columns])
    return Rows(frame, np.array(lines), str(path), "line"), skipped


def _row(event: dict[str, Any], offers: dict[bytes, tuple[list[str], str]]) -> tuple[Any, ...]:
    """`offers` remembers each `_multi` by its JSON, since most events repeat an earlier one's."""
    label = msgspec.convert(event, _Label)
    actions = msgspec.convert(label.c.get("_multi"), _ACTIONS)
    if not 0 <= label.index < len(actions):
        raise ValueError(f"_labelIndex is {label.index}, but _multi lists {len(actions)} actions")
    if not 0 <= label.pdrop < 1:
        raise ValueError(f"pdrop must be at least 0 and below 1, not {label.pdrop}")
    spelled = msgspec.json.encode(actions)
    ids, offer = offers.get(spelled) or offers.setdefault(spelled, _offer(actions))
    weight, context = 1 / (1 - label.pdrop), _features(label.c)
    return ids[label.index], 0.0 - label.cost, label.probability, offer, weight, event.get("Timestamp"), context


def _offer(actions: list[dict[str, Any]]) -> tuple[list[str], str]:
    """The actions' ids, and the JSON of their features by id."""
    ids = [str(action.get("_tag", position)) for position, action in enumerate(actions)]
    ids = ids if len(set(ids)) == len(ids) else list(map(str, range(len(ids))))
    return ids, msgspec.json.encode(dict(zip(ids, map(_features, actions), strict=True))).decode()


def _features(value: Any, depth: int = 0) -> Any:
    """Names that start with an underscore are no features."""
    if depth > MAX_DEPTH:
        raise ValueError(f"features are nested more than {MAX_DEPTH} levels deep")
    if type(value) is dict:
        return {
            name: inner if depth < MAX_DEPTH and type(inner) not in (dict, list) else _features(inner, depth + 1)
            for name, inner in value.items()
            if name[:1] != "_"
        }
    return [_features(inner, depth + 1) for inner in value] if type(value) is list else value
