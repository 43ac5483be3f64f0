"""What is remembered about features themselves: their names, and the length of each vector."""

import warnings

import numpy as np

from armwise.compiled.arrays import Bytes, Ints, Ints2
from armwise.compiled.calls import call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find, find_or_add, remove, row_of
from armwise.features.keys import (
    ELEMENT,
    FIELD_SHIFT,
    ITEM,
    KIND_BITS,
    NUMBER,
    TAG,
    field_of,
    hash_of,
    hash_text,
    id_key,
)

MAX_NAMES = 1_000_000  # further features are learned all the same, but explained by key
MAX_VECTORS = 1_000
CUT = "\0"
_ANY_LENGTH = -1
_LONGEST_NAME = 120
_EQUALS, _OPEN = b"=["
_SUSPECT_VALUES = 500
_NO_VALUE = 8  # the lowest bit of a key's name


class Names(State):
    table: Table
    ends: Ints  # by row: where its name ends in `text`
    text: Bytes
    fields: Table
    field_counts: Ints2  # by field: its distinct values, and the event that brought the first
    events: int
    vector_lengths: Ints2  # field key and length
    vectors: int
    kept_rows: int  # the sizes that `roll_back` returns to
    kept_vectors: int

    def __init__(self) -> None:
        pairs = np.zeros((0, 2))
        super().__init__(table=Table(), fields=Table(), field_counts=pairs, vector_lengths=pairs)

    def name(self, key: int) -> str:
        row = row_of(self.table, key)
        if row < 0:
            return f"#{key:x}"
        name = self.text[self.ends[row - 1] if row else 0 : self.ends[row]].tobytes().decode(errors="ignore")
        return name.removeprefix("=")

    def fields_among(self, chosen: np.ndarray) -> dict[int, str]:
        """The named fields of the chosen rows, each by its first row. One that was too long to keep ends in `CUT`."""
        rows, text = np.flatnonzero(chosen), self.text.data
        spans = np.empty((len(rows), 3), np.int64)
        found = _find_fields(self, rows, Table(), spans) if len(rows) else 0
        return {
            row: str(text[start:stop], errors="ignore") + CUT * (stop - start == _LONGEST_NAME)
            for row, start, stop in spans[:found].tolist()
        }

    def field_name(self, key: int) -> str:
        return self.name(key).partition("=")[0]

    def check_fits(self, other: "Names") -> None:
        """Refuse features whose vectors differ in length from the ones known here."""
        known = dict(self.vector_lengths[: self.vectors].tolist())
        for field, length in other.vector_lengths[: other.vectors].tolist():
            if known.get(field, length) not in (length, _ANY_LENGTH):
                name = other._vector_name(field)
                raise ValueError(
                    f"{f'the feature {name!r}' if name else 'a vector'} has {length} numbers, but had {known[field]} "
                    "before: give a vector of another length a new name"
                )

    def _vector_name(self, field: int) -> str:
        keys = self.table.keys[: self.table.rows]
        sides = {(self.name(key).rpartition("[")[0], key & ITEM) for key in keys[keys & KIND_BITS == ELEMENT].tolist()}
        return next((name for name, side in sides if hash_of(name.encode()) ^ side == field), "")

    def forget_values(self, spared: Ints) -> None:
        """Drop the names of categories, which may quote a user. Each returns when it is next learned."""
        keys, lengths = self.table.keys[: self.table.rows], np.diff(self.ends[: self.table.rows], prepend=0)
        kept = (keys & KIND_BITS != TAG) | np.isin(keys, spared)
        fields = {int(keys[row]): name for row, name in self.fields_among(~kept).items()}
        self.text, self.ends = self.text[: lengths.sum()][kept.repeat(lengths)], lengths[kept].cumsum()
        self.table.keys, self.table.rows = keys[kept], int(kept.sum())
        self.table.rebuild(len(self.table.buckets))
        # A stand-in with no value keeps each field known, since `recommend` reads only columns that are.
        for number, (key, name) in enumerate(fields.items(), 1):
            # The padding is no UTF-8: it keeps a cut name at its full length, and is dropped when that is read.
            spelled = name[:-1].encode().ljust(_LONGEST_NAME, b"\xff") if name.endswith(CUT) else f"{name}=".encode()
            text = np.frombuffer(bytearray(spelled), np.uint8)
            remember(self, (key >> FIELD_SHIFT << FIELD_SHIFT) + number * _NO_VALUE + (key & ITEM), text, 0, len(text))
        self.keep()

    def merge(self, other: "Names") -> None:
        _merge(self, other)
        self.keep()

    def keep(self) -> None:
        self.kept_rows, self.kept_vectors = self.table.rows, self.vectors

    def warn_of_ids(self, row: int) -> None:
        key = int(self.table.keys[row])
        warnings.warn(
            f"the {'item' if key & ITEM else 'context'} feature {self.field_name(key)!r} has had a new value "
            "in nearly every event, so nothing can be learned from it: drop it, or pass it as user=",
            stacklevel=4,
        )


@kernel
def remember(names: Names, key: int, text: Bytes, start: int, stop: int) -> None:
    """Record the name of a feature that has none yet."""
    row = names.table.rows
    if row >= MAX_NAMES:
        return
    used = names.ends[row - 1] if row else 0
    length = min(stop - start, _LONGEST_NAME)
    reserve(names, "ends", row + 1)
    reserve(names, "text", used + length)
    add(names.table, key)
    for offset in range(length):
        names.text[used + offset] = text[start + offset]
    names.ends[row] = used + length


@kernel
def _find_fields(names: Names, rows: Ints, seen: Table, spans: Ints2) -> int:
    """Write each field's first row, and the span of its text. Keys alone would confuse fields: they get 20 bits."""
    text, found = names.text, 0
    for row in rows:
        key, start, end = names.table.keys[row], names.ends[row - 1] if row else 0, names.ends[row]
        kind, stop = key & KIND_BITS, end
        for at in range(start, start if kind == NUMBER else end):
            if text[at] == (_EQUALS if kind == TAG else _OPEN):
                stop = at
                if kind == TAG:
                    break
        is_sparse_weight = kind == TAG and stop == end and end - start < _LONGEST_NAME
        if not is_sparse_weight and find_or_add(seen, id_key(hash_text(field_of(key), text, start, stop))) == found:
            spans[found, 0], spans[found, 1], spans[found, 2] = row, start, stop
            found += 1
    return found


@kernel
def close_event(names: Names) -> None:
    """Keep what a learned event added, and warn of a field that brings a new value every time."""
    names.events += 1
    first_new, names.kept_rows, names.kept_vectors = names.kept_rows, names.table.rows, names.vectors
    for row in range(first_new, names.table.rows):
        key = names.table.keys[row]
        if key & KIND_BITS != TAG:
            continue
        field = find_or_add(names.fields, field_of(key))
        reserve(names, "field_counts", field + 1)
        counts = names.field_counts
        if counts[field, 0] == 0:
            counts[field, 1] = names.events
        counts[field, 0] += 1
        if counts[field, 0] == _SUSPECT_VALUES and abs(names.events - counts[field, 1] - _SUSPECT_VALUES) < 10:
            call_python(names, "warn_of_ids", row)


@kernel
def roll_back(names: Names) -> None:
    """Forget what a call that must change nothing has added."""
    for row in range(names.table.rows - 1, names.kept_rows - 1, -1):
        remove(names.table, names.table.keys[row])
    names.table.rows, names.table.free, names.vectors = names.kept_rows, 0, names.kept_vectors


@inline
def known_length(names: Names, field: int, length: int) -> int:
    """The length that a vector has had, which is `length` if it is new."""
    for row in range(names.vectors):
        if names.vector_lengths[row, 0] == field:
            return length if names.vector_lengths[row, 1] == _ANY_LENGTH else int(names.vector_lengths[row, 1])
    if names.vectors < MAX_VECTORS:
        reserve(names, "vector_lengths", names.vectors + 1)
        names.vector_lengths[names.vectors, 0], names.vector_lengths[names.vectors, 1] = field, length
        names.vectors += 1
    return length


@kernel
def waive_length(names: Names, field: int) -> None:
    for row in range(names.vectors):
        if names.vector_lengths[row, 0] == field:
            names.vector_lengths[row, 1] = _ANY_LENGTH


@kernel
def _merge(names: Names, other: Names) -> None:
    for row in range(other.table.rows):
        if find(names.table, other.table.keys[row]) < 0:
            remember(names, other.table.keys[row], other.text, other.ends[row - 1] if row else 0, other.ends[row])
    for row in range(other.vectors):
        known_length(names, other.vector_lengths[row, 0], other.vector_lengths[row, 1])
