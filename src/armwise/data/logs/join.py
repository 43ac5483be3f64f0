"""Credit the rows of a second table, such as purchases, to the impressions that led to them."""

import numpy as np
import polars as pl

from armwise.compiled.arrays import Floats, Ints
from armwise.data.cells import read_ids, read_rewards
from armwise.data.logs.options import LogOptions
from armwise.data.roles import USUAL_NAMES, usual_column, usual_role
from armwise.data.rows import Rows, find_column, require_column
from armwise.data.tables import Dialect, Table
from armwise.data.times import Times, clock_beside, microseconds

_AMOUNTS = f"reward revenue amount value total order_value price {USUAL_NAMES['reward']}"
_TIMES = f"purchased_at purchase_time order_time ordered_at converted_at clicked_at {USUAL_NAMES['timestamp']} "
_TIMES += "purchase_date order_date"
_IMPRESSIONS_AT_ONCE = 2_000_000
_RECEIPTS = "order_id purchase_id transaction_id conversion_id reward_id"


class RewardJoin:
    """Show it every chunk of the log with `add`; `finish` then credits the purchases."""

    def __init__(self, options: LogOptions, columns: list[str], roles: dict[str, str], log: str) -> None:
        table = Table(options.rewards, Dialect(options.encoding, options.decimal))
        own, self._name = table.first().frame.columns, table.name
        pairs = [key.strip().partition("=") for keys in options.on for key in keys.split(",")]
        self.keys = [_key_column(columns, left, log) for left, _, _ in pairs]
        own_keys = [_key_column(own, right or left, table.name) for left, _, right in pairs]
        free = [name for name in own if name not in own_keys]
        amount = require_column(free, options.reward, table.name) if options.reward else usual_column(free, _AMOUNTS)
        time = find_column(free, roles.get("timestamp", "\0")) or usual_column(free, _TIMES)
        self.window = None if options.window is None else microseconds(options.window)
        self._window_text = str(options.window)
        if self.window is not None and "timestamp" not in roles:
            raise ValueError(f"--window needs times, but {log} has no timestamp column: name it with --timestamp")
        self._is_timed = time is not None and "timestamp" in roles
        clock = clock_beside(time, table.first().frame)
        times, parts = Times(time or "", options.time_format, clock, needs_unit=self.window is not None), []
        for rows in table.chunks():
            if self._is_timed:
                times.add(rows)
            amounts = read_rewards(rows, amount, options.default_reward) if amount else np.ones(len(rows))
            part = {"key": _hashed(rows, own_keys), "amount": amounts}
            parts.append(pl.DataFrame(part | {"row": rows.frame.hash_rows(), "line": rows.lines}))
        purchases = pl.concat(parts).with_columns(time=pl.Series(times.finish()) if self._is_timed else 0)
        # Only a receipt's number shows that two equal rows are one purchase.
        self._purchases = purchases.unique("row", maintain_order=True) if usual_column(own, _RECEIPTS) else purchases
        self._repeats, self._done = purchases.height - self._purchases.height, 0
        self._wanted = np.unique(self._purchases["key"].fill_null(0).to_numpy())
        self._is_met = np.zeros(len(self._wanted), bool)
        self._impressions: list[pl.DataFrame] = []
        worth = f"its {amount!r}" if amount else "1 (name a column of amounts with --reward)"
        self.notes = [*table.notes, f"Each row of {table.name} earns {worth}; impressions without one earn 0."]

    def add(self, rows: Rows) -> None:
        keys = pl.DataFrame({"key": _hashed(rows, self.keys), "event": self._done + np.arange(len(rows))}).drop_nulls()
        places = np.searchsorted(self._wanted, keys["key"].to_numpy())
        is_wanted = self._wanted.take(places, mode="clip") == keys["key"].to_numpy()
        self._is_met[places[is_wanted]] = True
        self._impressions.append(keys.filter(is_wanted))
        self._done += len(rows)

    def finish(self, times: Ints | None) -> None:
        purchases, keys = self._purchases, ", ".join(self.keys)
        matched = self._latest(times) if self._is_timed and times is not None else self._only()
        is_known = pl.Series(self._is_met[np.searchsorted(self._wanted, matched["key"].fill_null(0).to_numpy())])
        is_known &= matched["key"].is_not_null()
        is_late = (matched["time"] - matched["shown"] > (self.window or np.inf)).fill_null(False)
        credited = matched.filter(matched["event"].is_not_null() & ~is_late)
        misses = {
            f"matched no impression on {keys}": ~is_known,
            "came before any such impression": is_known & matched["event"].is_null(),
            f"came more than {self._window_text} after the latest one": is_late,
        }
        account = [f"{credited.height:,} of {purchases.height + self._repeats:,} rows of {self._name} were credited"]
        account += [
            f"{missed.sum():,} {why} (first: line {matched['line'].filter(missed).min()!r})"
            for why, missed in misses.items()
            if missed.any()
        ]
        account += [f"{self._repeats:,} repeated an earlier row"] if self._repeats else []
        if credited.is_empty():
            raise ValueError(f"{'; '.join(account)}: check --on and --window")
        self.notes.append("; ".join(account) + ".")
        self.cautions = self.notes[-1:] if account[1:] else []
        if self.window is not None and times is not None:
            last = max(times.max(), purchases["time"].to_numpy().max())
            self.notes.append(f"Each reward is learned only when its window of {self._window_text} has ended.")
            if still_open := np.count_nonzero(times > last - self.window):
                self.notes.append(
                    f"The window of {still_open:,} impressions outlasts the data: they may yet earn more."
                )
        elif self._is_timed:
            self.notes.append("Without --window, any later purchase counts, and is learned as if known at once.")
        self._events, places = np.unique(credited["event"].to_numpy(), return_inverse=True)
        self._amounts = np.bincount(places, credited["amount"].to_numpy())
        del self._impressions, self._purchases, self._wanted, self._is_met

    def _latest(self, times: Ints) -> pl.DataFrame:
        """Each purchase with the latest impression before it. Impressions go in runs, to bound memory."""
        nothing = pl.lit(None, pl.Int64)
        best = self._purchases.sort("time", maintain_order=True).with_columns(event=nothing, shown=nothing)
        is_later = pl.col("shown").is_null() | (pl.col("shown_right") >= pl.col("shown"))
        later = [pl.when(is_later).then(f"{name}_right").otherwise(name).alias(name) for name in ("event", "shown")]
        for run in pl.concat(self._impressions, rechunk=False).iter_slices(_IMPRESSIONS_AT_ONCE):
            run = run.with_columns(shown=times[run["event"].to_numpy()]).sort("shown", "event")
            both = best.join_asof(run, left_on="time", right_on="shown", by="key", check_sortedness=False)
            best = both.with_columns(later).select(best.columns)
        return best

    def _only(self) -> pl.DataFrame:
        """Each purchase with the one impression that has its keys."""
        impressions = pl.concat(self._impressions)
        if impressions.height > self._is_met.sum():
            raise ValueError(
                f"several impressions share one {', '.join(self.keys)}, and without a timestamp column in both tables "
                f"the latest before a row of {self._name} is unknown: add times, or join --on an impression's id"
            )
        return self._purchases.join(impressions, "key", "left", maintain_order="left").with_columns(shown=0)

    def rewards(self, start: int, count: int) -> Floats:
        """The rewards of a run of the log's rows, in the file's order."""
        rewards, (first, stop) = np.zeros(count), np.searchsorted(self._events, [start, start + count])
        rewards[self._events[first:stop] - start] = self._amounts[first:stop]
        return rewards


def _key_column(columns: list[str], name: str, table: str) -> str:
    """A key by its name, or by another usual name of the same part: `user` finds `user_id`."""
    kin = USUAL_NAMES.get(usual_role(name) or "", "")
    return find_column(columns, name) or usual_column(columns, kin) or require_column(columns, name, table)


def _hashed(rows: Rows, names: list[str]) -> pl.Series:
    """One number for each row's keys; null, which matches nothing, if one is empty."""
    keys = pl.DataFrame([read_ids(rows, name).alias(str(number)) for number, name in enumerate(names)])
    text = pl.concat_str(pl.all(), separator="\0")
    return keys.select(pl.when(text.is_not_null()).then(text.hash())).to_series()
