"""Read times as microseconds since 1970, and lengths of time."""

import re
from datetime import timedelta

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.data.cells import as_text
from armwise.data.rows import Rows, find_column

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400, "w": 604_800, "week": 604_800}
_LONGEST_WINDOW = timedelta(days=36_500)
_CLOCKS = ["T%H:%M:%S%.f%#z", "T%H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M:%S%.f", "", " %H:%M", "T%H:%M", "T%H:%M%#z"]
_CLOCKS += [" %I:%M:%S %p", " %I:%M %p"]
_PLAIN_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d %Y", "%d-%B-%Y", "%a %d %B %Y")
_ORDERS = {"day-first": "%d/%m/%Y", "month-first": "%m/%d/%Y"}
_YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b"
TIME_OF_DAY = r"^\d\d?:\d\d"
_UNITS = {"seconds": (0, 1e6), "days": (0, 86_400e6), "excel": (25_569, 86_400e6)}  # the number of 1970, and a step
_LEAST_UNIX_TIME = 1e8


class Times:
    """Collects one column. Whether 01/02/2024 is in January may only show on a later row, so both readings wait."""

    def __init__(
        self, column: str, time_format: str | None, clock: str | None = None, needs_unit: bool = False
    ) -> None:
        """`clock` is a column with the time of day. With `needs_unit`, small numbers must say what they count."""
        is_word = time_format is None or time_format in _ORDERS or time_format in _UNITS
        if not is_word and "%" not in str(time_format):
            raise ValueError(f"--time-format takes {', '.join([*_ORDERS, *_UNITS])}, or a pattern such as '%d.%m.%y'")
        self._column, self._clock, self._pattern = column, clock, None if is_word else time_format
        self._unit = _UNITS.get(str(time_format), None if needs_unit else _UNITS["seconds"])
        orders = [time_format] if time_format in _ORDERS else _ORDERS
        self._readings: dict[str, list[Ints]] = {str(order): [] for order in orders}
        self._doubt: ValueError | None = None

    def add(self, rows: Rows) -> None:
        if self._clock:
            whole = as_text(rows, self._column).str.strip_suffix(" 00:00:00") + " " + as_text(rows, self._clock)
            rows = rows.holding(whole.to_frame())
        cells = rows.column(self._column)
        rows.refuse(cells.is_null(), self._column, f"is not a time; to go by row order, --ignore {self._column}")
        times = self._parsed(rows)
        complaint = "is not a time: write it as 2024-01-31 09:30:00, or pass --time-format"
        fitting = {order: read for order, read in times.items() if not read.has_nulls()}
        if not fitting:
            rows.refuse(min(times.values(), key=pl.Series.null_count).is_null(), self._column, complaint)
        first, *others = fitting.values()
        if others and self._doubt is None and (differs := first != others[0]).any():
            index = differs.arg_true()[0]
            doubt = f"{cells[index]!r} can be read in two ways: pass --time-format day-first or month-first"
            self._doubt = rows.fault(index, self._column, doubt)
        self._readings = {order: [*self._readings[order], read.to_numpy()] for order, read in fitting.items()}

    def finish(self) -> Ints:
        if self._doubt and len(self._readings) > 1:
            raise self._doubt
        parts, self._readings = next(iter(self._readings.values())), {}
        return np.concatenate(parts) if parts else np.empty(0, np.int64)

    def _parsed(self, rows: Rows) -> dict[str, pl.Series]:
        cells = rows.column(self._column)
        if cells.dtype.base_type() in (pl.Datetime, pl.Date):
            return dict.fromkeys(self._readings, cells.dt.epoch("us"))
        if self._pattern:
            return dict.fromkeys(self._readings, _by_patterns(as_text(rows, self._column), [self._pattern]))
        cells = cells if cells.dtype.is_numeric() else as_text(rows, self._column)
        numbers = cells.str.replace(",", ".", literal=True) if rows.decimal == "," and rows.is_text else cells
        if not numbers.head(1).cast(pl.Float64, strict=False).has_nulls():
            return dict.fromkeys(self._readings, self._from_numbers(rows, numbers.cast(pl.Float64, strict=False)))
        if not cells.head(1).str.contains(_YEAR_LAST).any():
            plain = _by_patterns(cells, [date + clock for date in _PLAIN_DATES for clock in _CLOCKS])
            if not plain.has_nulls():
                return dict.fromkeys(self._readings, plain)
        text = cells.str.replace(r"^(\d\d?[./-]\d\d?[./-])(\d\d)\b", "${1}20$2").str.replace(_YEAR_LAST, "$1/$2/$3")
        text = (
            text.str.replace_all(",", "", literal=True).str.replace(r" ?(UTC|GMT)$", "").str.replace(r" ([+-])", "$1")
        )
        is_year_last, is_dotted = cells.str.contains(_YEAR_LAST), cells.str.contains(r"^\d\d?\.\d\d?\.")
        plain = _by_patterns(text.set(is_year_last, None), [date + clock for date in _PLAIN_DATES for clock in _CLOCKS])
        # Nobody writes the month first with dots.
        orders = ["day-first"] if is_dotted.any() and "day-first" in self._readings else self._readings
        return {
            order: _by_patterns(text.set(~is_year_last, None), [_ORDERS[order] + clock for clock in _CLOCKS]).fill_null(
                plain
            )
            for order in orders
        }

    def _from_numbers(self, rows: Rows, numbers: pl.Series) -> pl.Series:
        """Dates such as 20240131; Unix times, whose size tells their unit; or a count."""
        for digits, pattern in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
            if numbers.is_between(1990 * 10 ** (digits - 4), 2100 * 10 ** (digits - 4)).all():
                dates = _by_pattern(numbers.cast(pl.Int64).cast(pl.String), pattern)
                if not dates.has_nulls():
                    return dates
        size, (origin, step) = numbers.abs().fill_null(0).to_numpy(), self._unit or (0, 0.0)
        is_count = size < _LEAST_UNIX_TIME
        if self._unit is None:
            complaint = "is no Unix time, so the window needs its unit: pass --time-format seconds, days or excel"
            rows.refuse(is_count & numbers.is_not_null().to_numpy(), self._column, complaint)
        scale = np.select([is_count, size < 1e11, size < 1e14, size < 1e17], [step, 1e6, 1e3, 1.0], 1e-3)
        return ((numbers - pl.Series(origin * is_count)) * pl.Series(scale)).round().cast(pl.Int64, strict=False)


def clock_beside(date: str | None, first: pl.DataFrame) -> str | None:
    """The column `time`, if it holds the time of day that the column `date` lacks."""
    clock = find_column(first.columns, "time")
    if date is None or clock in (None, date) or first[date].dtype not in (pl.String, pl.Date):
        return None
    dates, clocks = (first[str(name)].head(1).cast(pl.String, strict=False) for name in (date, clock))
    is_bare = not dates.str.strip_suffix(" 00:00:00").str.contains(":").any()
    return clock if is_bare and clocks.str.contains(TIME_OF_DAY).any() else None


def microseconds(window: str | timedelta) -> int:
    """A length of time, from text such as `7d` or `90 minutes`."""
    if not isinstance(window, timedelta):
        match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([a-z]|[a-z]{3,}?)s?", str(window).strip())
        if not match or match[2] not in _SECONDS or match[0].endswith("ms"):
            raise ValueError(f"a window is a number and a unit, such as 90s, 30m, 12h, 7d or 2w, not {window!r:.40}")
        window = timedelta(seconds=min(float(match[1]) * _SECONDS[match[2]], 2 * _LONGEST_WINDOW.total_seconds()))
    if not timedelta(0) < window <= _LONGEST_WINDOW:
        raise ValueError("a window must be longer than 0 and at most 100 years")
    return window // timedelta(microseconds=1)


def _by_patterns(text: pl.Series, patterns: list[str]) -> pl.Series:
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    while len(unread := text.filter(times.is_null()).drop_nulls().head(1)):
        # The first unread cell picks the pattern, so that a column in one format is parsed once.
        pattern = next((pattern for pattern in patterns if not _by_pattern(unread, pattern).has_nulls()), None)
        if pattern is None:
            break
        times = times.fill_null(_by_pattern(text, pattern))
    return times


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    try:
        return text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).dt.epoch("us")
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"cannot read times as {pattern!r}: {str(error).splitlines()[0]}") from None
