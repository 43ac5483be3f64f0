"""A run of a table's rows that knows where each one came from."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints

_SPACING = re.compile(r"[\s_.-]")


@dataclasses.dataclass(frozen=True)
class Rows:
    frame: pl.DataFrame
    lines: Ints  # by row, from 1
    file: str | pl.Series  # the same for all rows, or by row
    unit: str = "row"
    is_text: bool = False  # whether the format has no types, so that text may spell numbers
    decimal: str | None = None  # the file's decimal mark, if it is known
    floated: dict[str, bool] = dataclasses.field(default_factory=dict)  # what `read_ids` has found, for the table

    def __len__(self) -> int:
        return len(self.lines)

    def holding(self, frame: pl.DataFrame) -> "Rows":
        return dataclasses.replace(self, frame=frame)

    def filled(self) -> "Rows":
        """Without the rows whose cells are all empty."""
        if not all(self.frame.null_count().row(0)):
            return self
        return self.only(self.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy())

    def only(self, chosen: np.ndarray) -> "Rows":
        return dataclasses.replace(self, frame=self.frame.filter(chosen), lines=self.lines[chosen])

    def column(self, name: str) -> pl.Series:
        """A column; an absent one is empty."""
        cells = self.frame.get_column(name, default=None)
        return pl.repeat(None, len(self), eager=True).alias(name) if cells is None else cells

    def fault(self, index: int, column: str, complaint: str) -> ValueError:
        file = self.file if isinstance(self.file, str) else self.file[index]
        return ValueError(f"{file}, {self.unit} {self.lines[index]}, column {column!r}: {complaint}")

    def refuse(self, faulty: pl.Series | np.ndarray, column: str, complaint: str) -> None:
        """Raise for the first faulty row, if any. The complaint follows the cell's value."""
        if faulty.any():
            index = int(np.argmax(faulty.fill_null(False).to_numpy() if isinstance(faulty, pl.Series) else faulty))
            value = self.column(column)[index : index + 1].to_list()[0]
            empty = "an empty cell" if column in self.frame else "the column is missing here, and an empty cell"
            raise self.fault(index, column, f"{empty if value is None else f'{value!r:.60}'} {complaint}")


def bytes_of(frame: pl.DataFrame) -> int:
    """At most. A string takes 16 bytes beyond the size that Polars reports."""
    return int(frame.estimated_size()) + 16 * frame.height * frame.width


@functools.lru_cache(maxsize=1 << 15)
def plain_name(name: str) -> str:
    """A column's name without letter case, spaces and punctuation: `Item ID` and `item_id` are alike."""
    return re.sub(r"[\W_]", "", name.casefold())


def as_names(names: Iterable[object] | None) -> tuple[str, ...]:
    """Names that a caller listed; a bare string is one."""
    return (names,) if isinstance(names, str) else tuple(map(str, () if names is None else names))


def respellings(columns: Iterable[str], earlier: Iterable[str]) -> dict[str, str]:
    """The earlier names that some columns spell differently, where only one of each is alike."""
    columns, earlier = set(columns), set(earlier)
    if not (columns - earlier and earlier - columns):
        return {}
    new, absent = _by_plain_name(columns - earlier), _by_plain_name(earlier - columns)
    return {new[plain]: absent[plain] for plain in new.keys() & absent.keys()}


def _by_plain_name(names: set[str]) -> dict[str, str]:
    """Unlike `plain_name`, this keeps signs: `discount %` is not `discount $`."""
    plain = {name: _SPACING.sub("", name.casefold()) for name in names}
    counts = Counter(plain.values())
    return {spelling: name for name, spelling in plain.items() if counts[spelling] == 1}


def find_column(columns: Iterable[str], name: str) -> str | None:
    columns, plain = list(columns), plain_name(name)
    alike = [name] if name in columns else [column for column in columns if plain_name(column) == plain]
    return alike[0] if len(alike) == 1 else None


def require_column(columns: Iterable[str], name: str, table: str, hint: str = "") -> str:
    columns = list(columns)
    found = find_column(columns, name)
    if found is None:
        raise ValueError(f"{table} has no column {name!r}; it has {', '.join(columns):.300}{hint}")
    return found


def require_columns(columns: Iterable[str], names: Iterable[str], table: str) -> list[str]:
    """The columns that some names mean. One name may list several, with commas between."""
    columns = list(columns)
    parts = [part for name in names for part in ([name] if find_column(columns, name) else name.split(","))]
    return [require_column(columns, part.strip(), table) for part in parts]
