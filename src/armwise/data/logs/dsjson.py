"""Vowpal Wabbit's `dsjson`, which Azure Personalizer also wrote. Its events become the rows of a table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from armwise.data.json_lines import read_objects
from armwise.data.rows import Rows
from armwise.data.tables import Table
from armwise.features.encoder import MAX_DEPTH
from armwise.features.frames import WHOLE_CONTEXT, series_of

WEIGHT = "1/(1 - pdrop)"
ROLES = {"action": "_labelIndex", "reward": "-_label_cost", "probability": "_label_probability", "candidates": "_multi"}
_COLUMNS = (*ROLES.values(), WEIGHT, "Timestamp", WHOLE_CONTEXT)


class _Label(msgspec.Struct):
    cost: float = msgspec.field(name="_label_cost")
    index: int = msgspec.field(name="_labelIndex")
    c: dict[str, Any]
    probability: float | None = msgspec.field(name="_label_probability", default=None)
    pdrop: float = 0.0


def looks_like_dsjson(lines: Sequence[str]) -> bool:
    return lines[0].lstrip().startswith("{") and any('"_multi"' in line and '"c"' in line for line in lines[:100])


class DsjsonTable(Table):
    def _read(self, path: Path) -> Iterator[Rows]:
        skipped = {"marked _skipLearn": list[int](), "without a label": list[int]()}
        counts = dict.fromkeys(skipped, 0)
        for objects, numbers in read_objects(path, self.dialect.encoding, self.progress):
            rows, lines = [], []
            for event, line in zip(objects, numbers, strict=True):
                if event.get("_skipLearn") or "_label_cost" not in event:
                    why = "marked _skipLearn" if event.get("_skipLearn") else "without a label"
                    skipped[why], counts[why] = skipped[why] or [line], counts[why] + 1
                    continue
                try:
                    rows.append(_row(event))
                except (msgspec.ValidationError, ValueError) as error:
                    raise ValueError(f"{path}, line {line}: {error}") from None
                lines.append(line)
            if rows:
                columns = zip(_COLUMNS, zip(*rows, strict=True), strict=True)
                frame = pl.DataFrame([series_of(name, list(values)) for name, values in columns])
                yield Rows(frame, np.array(lines), str(path), "line")
        for why, first in skipped.items():
            if first:
                self.notes[f"{path}: events {why} set aside: {counts[why]:,} (first: line {first[0]})."] = None


def _row(event: dict[str, Any]) -> tuple[Any, ...]:
    label = msgspec.convert(event, _Label)
    actions = msgspec.convert(label.c.get("_multi"), list[dict[str, Any]])
    if not 0 <= label.index < len(actions):
        raise ValueError(f"_labelIndex is {label.index}, but _multi lists {len(actions)} actions")
    if not 0 <= label.pdrop < 1:
        raise ValueError(f"pdrop must be at least 0 and below 1, not {label.pdrop}")
    ids = [str(action.get("_tag", position)) for position, action in enumerate(actions)]
    ids = ids if len(set(ids)) == len(ids) else list(map(str, range(len(ids))))
    offer, context = dict(zip(ids, map(_features, actions), strict=True)), _features(label.c)
    weight = 1 / (1 - label.pdrop)
    return ids[label.index], 0.0 - label.cost, label.probability, offer, weight, event.get("Timestamp"), context


def _features(value: Any, depth: int = 0) -> Any:
    """Names that start with an underscore are no features."""
    if depth > MAX_DEPTH:
        raise ValueError(f"features are nested more than {MAX_DEPTH} levels deep")
    if type(value) is dict:
        return {name: _features(inner, depth + 1) for name, inner in value.items() if not name.startswith("_")}
    return [_features(inner, depth + 1) for inner in value] if type(value) is list else value
