"""The joined log as a table: one row for each shown action of each ended event."""

import datetime
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from armwise.data.exports import write_table
from armwise.data.roles import CATEGORICAL_LIST
from armwise.service.book import read_standings
from armwise.service.database import Database
from armwise.service.log import Ended, Entry, read_entries, rewards_by_slot
from armwise.service.messages import Answer, Rank, decode, offered

_COLUMNS: dict[str, Any] = {
    "event_id": pl.String,
    "timestamp": pl.Datetime("ms", "UTC"),
    "user": pl.String,
    "action": pl.String,
    "reward": pl.Float64,
    "probability": pl.Float64,
    "position": pl.Int64,
    "candidates": pl.String,
    "context": pl.String,
}
# Events need not share their features, so no column type would fit them all: these hold JSON.
_NESTED = ("candidates", "context")
Row = dict[str, Any]


def export(location: Path | str, name: str, path: Path, holdout: bool, progress: Callable[[float], None]) -> int:
    """Write a bandit's events, or those of its holdout, and return the number of rows. A server may be running."""
    with closing(Database(location)) as database:
        standings = {standing.name: standing for standing in database.read(read_standings)}
        if name not in standings:
            raise ValueError(f"there is no bandit {name!r}: choose from {', '.join(standings)}")
        bandit, head = standings[name].id, standings[name].head
        categorical = standings[name].settings.categorical
        settings = {CATEGORICAL_LIST: pl.lit(msgspec.json.encode(categorical).decode())} if categorical else {}

        def pages() -> Iterator[pl.DataFrame]:
            position = 0
            while entries := database.read(read_entries, bandit, position, head, "request, answer"):
                position = entries[-1].position
                progress(position / head)
                yield _frame([row for entry in entries for row in _rows(entry, holdout)])
            yield _frame([])  # so that an empty export still has its columns

        return write_table((page.with_columns(**settings) for page in pages()), path, [*_NESTED, *settings])


def _rows(entry: Entry, holdout: bool) -> Iterator[Row]:
    default = entry.change.default_reward if isinstance(entry.change, Ended) else None
    for key, time, asked, answered in entry.events:
        answer = decode(answered, Answer)
        shown = answer.actions or [answer.action]
        rewards = rewards_by_slot(entry.rewards.get(key), len(shown), default)
        if rewards is None or answer.holdout != holdout:
            continue
        request = decode(asked, Rank)
        # The ranking's order would give the drawn action away.
        given, left = offered(request.actions), set(answer.ranking)
        listed = sorted(left, key=str) if given is None else given
        for slot, action in enumerate(shown):
            ids = [one for one in listed if one in left]
            yield {
                "event_id": answer.event_id,
                "timestamp": datetime.datetime.fromtimestamp(round(time, 3), datetime.UTC),
                "user": None if request.user is None else str(request.user),
                "action": str(action),
                "reward": rewards[slot],
                "probability": (answer.slot_probabilities or [answer.probability])[slot],
                "position": slot + 1,
                "candidates": {str(one): given[one] for one in ids} if isinstance(given, dict) else [*map(str, ids)],
                "context": request.context,
            }
            left.discard(action)


def _frame(rows: list[Row]) -> pl.DataFrame:
    columns = {name: [row[name] for row in rows] for name in _COLUMNS}
    for name in _NESTED:
        columns[name] = [None if value is None else msgspec.json.encode(value).decode() for value in columns[name]]
    return pl.DataFrame(columns, schema=_COLUMNS)
