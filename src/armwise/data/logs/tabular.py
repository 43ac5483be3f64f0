"""A log with a row for each shown action."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.data.cells import has_whole_ids, read_ids, read_numbers, read_rewards
from armwise.data.contexts import context_keys
from armwise.data.data_frames import series_of
from armwise.data.known_fields import Known
from armwise.data.logs.base import Log
from armwise.data.logs.layout import Layout
from armwise.data.logs.leaks import UNIQUE, balanced_sample, suspects, suspicion
from armwise.data.logs.options import LogOptions
from armwise.data.logs.ordering import Reordered
from armwise.data.logs.pages import later_rows, pools_shrink
from armwise.data.pools import FIRST_APPEARANCE, Pools, places_of, read_candidates
from armwise.data.roles import is_key, usual_role
from armwise.data.rows import Rows
from armwise.data.tables import Table
from armwise.data.times import Times
from armwise.engine.slots import MAX_SLOTS
from armwise.features.batch import LogBatch
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_ids, factorised

# Columns of a checked frame that are not context. No file can hold these names.
_ACTION, _REWARD, _PROBABILITY, _USER, _POSITION, _SHOWN, _WEIGHT, _FILE, _LINE, _LISTED, _DESCRIBED = _OWN = [
    f"\0{n}" for n in range(11)
]
_ORDERING = threading.Lock()


class TableLog(Log):
    def __init__(
        self,
        table: Table,
        options: LogOptions,
        items: Mapping[Any, Any],
        known: Known,
        named_categories: Iterable[str] = (),
        weight: str | None = None,
    ) -> None:
        """`named_categories` must be columns, unlike those that a model brings along in the options."""
        self._options, self._table, self.items, self._weight = options, table, items, weight
        first = table.first()
        self.name, self.progress = table.name, table.progress
        layout = Layout(table, options, known, named_categories, items)
        self._unit, self._columns, self._roles, self._uses = first.unit, layout.columns, layout.roles, layout.uses
        self._kept, self._clock, self._join, self._context = layout.kept, layout.clock, layout.join, layout.context
        if weight:
            self._uses[weight] = "weight"
            self._context.left_out.add(weight)
        self._said: dict[str, bool] = {}  # notes, and whether each is a caution
        self._whole_ids = has_whole_ids(first, self._roles["action"])
        self.has_probabilities, self.has_users = "probability" in self._roles, "user" in self._roles
        self._times: Ints | None = None  # kept only where the order or a window needs them
        self._is_ordered, self._first_position = True, 1
        self._reordered: Reordered | None = None
        self._first_checked: pl.DataFrame | None = None  # screening and every pass start with it
        if self._join or self._roles.keys() & {"timestamp", "position"}:
            self._survey()
        if "timestamp" not in self._roles:
            self._say("The log has no timestamp column, so its rows are taken to be in time order.")
        listed = self._roles.get("candidates")
        self.has_growing_pools = not listed
        self._say(f"Each event's candidates are those in the column {listed!r}." if listed else FIRST_APPEARANCE)
        screened = self._screen()
        for name in self._context.quoted_numbers:
            self._say(f"The column {name!r} holds numbers as text, so they were read as categories.", caution=True)
        self.categorical = self._context.categorical
        self.left_out = sorted({*known.left_out, *layout.ignored, *screened}.difference(self._kept))

    @property
    def reading(self) -> list[tuple[str, str]]:  # type: ignore[override]
        kinds = {name: f"context: {kind}" for name, kind in self._context.kinds.items()}
        return list((dict.fromkeys(self._columns, "empty") | kinds | self._uses).items())

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return [*self._table.notes, *self._said, *(self._join.notes if self._join else ())]

    @property
    def cautions(self) -> list[str]:  # type: ignore[override]
        own = [note for note, is_caution in self._said.items() if is_caution]
        return [*self._table.notes, *own, *(self._join.cautions if self._join else ())]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reordered": None, "_first_checked": None}

    def batches(self) -> Iterator[LogBatch]:
        pools, done = Pools(self.items, self.categorical, whole_ids=self._whole_ids), 0
        window = self._join.window if self._join else None
        times = np.sort(self._times) if window and self._times is not None else None
        for frame in self._in_time_order():
            batch = self._batch(frame, pools)
            if times is not None and window:
                batch.due = np.searchsorted(times, times[done : done + batch.size] + window)
            done += batch.size
            yield batch
        self.events = done
        if alike := pools.look_alikes():
            self._say(f"The actions {alike[0]!a:.60} and {alike[1]!a:.60} look alike, but count as two.", caution=True)
        if missing := pools.undescribed:
            self._say(f"{len(missing):,} actions, such as {min(missing)!r:.60}, are not among the items.", caution=True)

    def _say(self, note: str, *, caution: bool = False) -> None:
        self._said = self._said | {note: caution}

    def _survey(self) -> None:
        """One pass for what must be known before the first batch: the order, the slots and the joined rewards."""
        time, position = self._roles.get("timestamp"), self._roles.get("position")
        collected = Times(time or "", self._options.time_format, self._clock, needs_unit=bool(self._options.window))
        positions, self.events = set(), 0
        for rows in self._table.chunks():
            self.events += len(rows)
            if time:
                collected.add(rows)
            if position:
                positions.update(np.unique(slots := self._positions(rows)).tolist())
                if not self.has_pages and len(later := later_rows(rows, slots, self._uses)):
                    self.has_pages, self.has_shrinking_pools = True, pools_shrink(rows, later, self._roles)
            if self._join:
                self._join.add(rows)
        times = collected.finish() if time else None
        if self._join:
            self._join.finish(times)
        if times is not None and (times[1:] < times[:-1]).any():
            self._is_ordered = False
            self._say(f"The rows were not in time order, and were sorted by {time!r}.")
        self._times = times if not self._is_ordered or (self._join and self._join.window) else None
        if positions:
            self._first_position = min(1, *positions)
            self.slots = max(positions) - self._first_position + 1
        if self.slots > 1:
            self._say(
                f"The log has {self.slots} positions. Each row counts as one event, whose reward is taken to depend "
                "on its action and its position, not on the actions beside it."
            )

    def _screen(self) -> list[str]:
        """Leave out context that gives the reward or the action away, going by the first events of either kind."""
        sample = balanced_sample(self._checked(), _REWARD)
        rewards, actions = sample[_REWARD].to_numpy(), factorised(sample[_ACTION])[1]
        context = self._context_of(sample)
        keys, screened = list(context_keys(context).values()), []
        for columns, left_out in ((list(context), self._context.left_out), (keys, self._context.left_out_keys)):
            for column in suspects(columns, rewards, actions):
                is_exempt = column.name in self._kept or column.name in left_out
                if not is_exempt and (fault := suspicion(column, rewards, actions)):
                    left_out.add(column.name)
                    screened.append(column.name)
                    self._uses.setdefault(column.name, f"left out: {fault}")
                    mend = "" if fault == UNIQUE else " If it was known before each choice, pass it to --keep."
                    self._say(f"The column {column.name!r} was left out: it {fault}.{mend}", caution=True)
        return screened

    def _in_time_order(self) -> Iterator[pl.DataFrame]:
        if self._is_ordered or self._times is None:
            return self._checked()
        with _ORDERING:
            self._reordered = self._reordered or Reordered(self._checked(), self._times)
        return self._reordered.frames()

    def _checked(self) -> Iterator[pl.DataFrame]:
        """The rows in the file's order, with every cell read and checked."""
        done = 0
        for rows in self._table.chunks():
            if self.events is not None and done + len(rows) > self.events:
                break
            if self._first_checked is None:
                self._first_checked = self._check(rows, 0)
            yield self._check(rows, done) if done else self._first_checked
            done += len(rows)
        else:
            if self.events in (None, done):
                return
        raise ValueError(f"{self.name} changed while it was being read: work on a copy")

    def _check(self, rows: Rows, done: int) -> pl.DataFrame:
        roles = self._roles
        self._leave_out_late_columns(rows)
        actions = read_ids(rows, roles["action"])
        rows.refuse(actions.is_null() | (actions == ""), roles["action"], "names no action")
        if self._join:
            rewards = self._join.rewards(done, len(rows))
        else:
            rewards = read_rewards(rows, roles["reward"], self._options.default_reward)
        own: dict[str, Any] = {_ACTION: actions, _REWARD: rewards, _LINE: rows.lines}
        if name := roles.get("probability"):
            own[_PROBABILITY] = chances = read_numbers(rows, name).to_numpy()
            rows.refuse(~((chances > 0) & (chances <= 1)), name, "is not a probability above 0 and at most 1")
        if name := roles.get("user"):
            own[_USER] = encode_ids(read_ids(rows, name))
        if self._weight:
            own[_WEIGHT] = rows.frame[self._weight]
        if "position" in roles:
            own[_POSITION] = self._positions(rows) - self._first_position
        if name := roles.get("candidates"):
            offers, ids = read_candidates(rows, name)
            own[_DESCRIBED if offers.dtype == pl.String else _LISTED] = offers
            own[_SHOWN] = places_of(actions, ids)
            rows.refuse(own[_SHOWN] < 0, roles["action"], f"is not among this row's candidates in {name!r}")
        return pl.DataFrame(own).with_columns(pl.lit(rows.file).alias(_FILE)).hstack(self._context.typed(rows))

    def _leave_out_late_columns(self, rows: Rows) -> None:
        """Columns that the log's beginning lacks are context only if their names tell of nothing else."""
        for name in set(rows.frame.columns).difference(self._columns, self._uses):
            if (role := usual_role(name)) or is_key(name):
                self._context.left_out.add(name)
                self._uses[name] = "left out: the log's beginning lacks it"
                mend = f"pass --{role} {name} to use it as that, or " if role and role not in self._roles else ""
                self._say(
                    f"The column {name!r} begins only in {rows.file}, and was left out: {mend}--keep it as context.",
                    caution=True,
                )

    def _context_of(self, checked: pl.DataFrame) -> pl.DataFrame:
        others = {*_OWN, *self._context.left_out}
        return pl.DataFrame([column for column in checked.get_columns() if column.name not in others])

    def _positions(self, rows: Rows) -> Ints:
        name = self._roles["position"]
        mend = f"; if this column is no slot number, rename it or pass --ignore {name}"
        positions = read_numbers(rows, name, mend).to_numpy()
        is_fine = (positions >= 0) & (positions < MAX_SLOTS) & (positions == np.floor(positions))
        rows.refuse(~is_fine, name, f"is not a whole number from 0 to {MAX_SLOTS - 1:,}{mend}")
        return positions.astype(np.int64)

    def _batch(self, frame: pl.DataFrame, pools: Pools) -> LogBatch:
        encoder, listed = Encoder(self.categorical), self._roles.get("candidates")
        rows = Rows(frame, frame[_LINE].to_numpy(), frame[_FILE], self._unit)
        if listed:
            offers = rows.holding(_offers(rows).to_frame(listed))
            pooled, shown = pools.given(offers, listed, encoder), frame[_SHOWN].to_numpy(writable=True)
        else:
            pooled, shown = pools.growing(frame[_ACTION], encoder)
        fields = {"rewards": _REWARD, "probabilities": _PROBABILITY, "users": _USER, "slots": _POSITION}
        fields |= {"weights": _WEIGHT} if _WEIGHT in frame and (frame[_WEIGHT] != 1).any() else {}
        if self.has_shrinking_pools:
            frame = frame.with_columns((pl.col(_POSITION) == 0).cast(pl.Float64).alias(_WEIGHT))
            fields["weights"] = _WEIGHT
        return LogBatch(
            frame.height,
            shown=shown,
            names=encoder.names,
            **pooled._asdict(),
            **self._context.encode(rows.holding(self._context_of(frame)), encoder)._asdict(),
            **{field: frame[name].to_numpy(writable=True) for field, name in fields.items() if name in frame},
        )


def _offers(rows: Rows) -> pl.Series:
    """Sorting may have mixed rows that list their candidates with rows that describe them."""
    listed, described = rows.column(_LISTED), rows.column(_DESCRIBED)
    if not listed.has_nulls():
        return listed
    return described.fill_null(series_of("", listed.to_list()).cast(pl.String))
