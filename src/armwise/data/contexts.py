"""Decide what kind of feature each column is, and encode rows as contexts."""

import ast
import bisect
import contextlib
import itertools
import re
from collections.abc import Iterable
from typing import Any

import msgspec
import polars as pl

from armwise.data.cells import (
    NUMBER_LIKE,
    as_text,
    is_all_missing,
    plain_numbers,
    read_ids,
    read_mixed,
    read_numbers,
    read_truths,
    spells_numbers,
)
from armwise.data.data_frames import series_of
from armwise.data.known_fields import KnownFields
from armwise.data.rows import Rows
from armwise.features.encoder import IN_CONTEXT, Encoder, in_context
from armwise.features.frames import WHOLE_CONTEXT, Contexts, encode_frame

NUMBER, CATEGORY, MIXED, JSON, NESTED = "number", "category", "number or category", "JSON", "list or object"
_MOSTLY = 0.9  # a column with this share of numbers is one of numbers, and its other cells are mistakes
_JSON = r'^(?:\{\s*["}]|\[\s*(?:["\d\]{-]|null|true|false))'
# As pandas writes lists, dicts and NumPy's arrays, the last without commas.
_PYTHON = r"""^[\[{]+'|^\[\s*(?:True|False|None)\b|^\[[-+.\deE\s]*[\d.]\s+[-\d][-+.\deE\s]*\]$"""
_PYTHON_VALUE = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.+-]++)(\s+(?=['"\w.-]))?""")


class ContextReader:
    """A column's first values fix its kind, so that all of a long table is read alike."""

    def __init__(self, categorical: Iterable[str] = (), left_out: Iterable[str] = (), keys: Iterable[str] = ()) -> None:
        self.categorical = list(categorical)  # grows by the columns of text in which some cells look like numbers
        self.left_out = set(left_out)
        self.left_out_keys = set(keys)  # of the column `context`
        self.quoted_numbers: list[str] = []  # columns of text in a typed table that may be meant as numbers
        self.kinds: dict[str, str] = {}
        self._named, self._learned = set(self.categorical), dict[str, str]()
        self._categories = set(in_context(self.categorical))
        self._known: KnownFields | None = None

    def follow(self, known: KnownFields, floated: dict[str, bool]) -> None:
        """Read the columns that a model has met as it did, whatever they look like here."""
        self._known = known
        floated |= dict.fromkeys(known.versioned, False)

    def typed(self, rows: Rows) -> pl.DataFrame:
        """The context columns: numbers as floats, categories as text, and JSON as bytes."""
        columns = {cells.name: cells for cells in rows.frame.get_columns() if cells.name not in self.left_out}
        self._recall(columns.keys() - self.kinds.keys())
        expected = self._learned | self.kinds
        others = {*self._categories, *(name for name, kind in expected.items() if kind != NUMBER)}
        filled = [cells for name, cells in columns.items() if name not in others and cells.null_count() < len(rows)]
        numbers = plain_numbers(rows, filled, expected)
        self.kinds |= dict.fromkeys(numbers, NUMBER)
        return pl.DataFrame([numbers[name] if name in numbers else self._typed(rows, name) for name in columns])

    def encode(self, rows: Rows, encoder: Encoder) -> Contexts:
        """Encode rows whose frame is `typed`."""
        try:
            return encode_frame(rows.frame, encoder, self.left_out_keys, len(rows))
        except ValueError as error:
            raise self._located(rows, encoder) or error from None

    def _recall(self, names: set[str]) -> None:
        if (known := self._known) is None:
            return
        for name in names:
            is_category = name in known.categories or name.partition("=")[0] in known.categories
            if name in known.numbers and name not in self._categories:
                self._learned[name] = MIXED if name in known.categories else NUMBER
            elif is_category:
                self._learned[name] = CATEGORY

    def _typed(self, rows: Rows, name: str) -> pl.Series:
        cells = rows.frame[name]
        is_settled = name in self.kinds or name in self._categories or name in self._learned
        is_open = not is_settled and cells.dtype == pl.String
        if cells.null_count() == len(cells) or (is_open and is_all_missing(cells)):
            return pl.repeat(None, len(cells), eager=True).alias(name)
        kind = self.kinds.get(name) or self.kinds.setdefault(name, self._kind(rows, name))
        if kind == NUMBER:
            mend = f"; if this column holds categories, pass --categorical {name}"
            return read_numbers(rows, name, ", which the model expects" if name in self._learned else mend)
        if kind == MIXED:
            return read_mixed(rows, name)
        if kind == CATEGORY:
            text = (cells.cast(pl.UInt8) if cells.dtype == pl.Boolean else read_ids(rows, name)).cast(pl.String)
            return read_truths(text) if rows.is_text and name in self._named else text
        return cells if cells.dtype.is_nested() else _as_json(as_text(rows, name)).cast(pl.Binary)

    def _kind(self, rows: Rows, name: str) -> str:
        cells, learned = rows.frame[name], self._learned.get(name)
        if learned == NUMBER:
            return NUMBER
        if cells.dtype.is_nested():
            return NESTED
        if not learned and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            return CATEGORY if name in self._categories else NUMBER
        text = as_text(rows, name)
        text = text.drop_nulls() if text.has_nulls() else text
        text = text[:: len(text) // 5000 + 1]
        if name != WHOLE_CONTEXT and not text.str.contains(rf"^[\[{{]|{NUMBER_LIKE}").any():
            return learned or CATEGORY
        if text.str.contains(f"{_JSON}|{_PYTHON}").sum() >= _MOSTLY * len(text) or (
            name == WHOLE_CONTEXT and text[0] == "null"
        ):
            return JSON
        if name in self._categories or learned == MIXED:
            return learned or CATEGORY
        if rows.is_text and not learned and _are_numbers(text):
            return NUMBER
        if not text.cast(pl.Float64, strict=False).is_null().all():
            self.categorical.append(IN_CONTEXT + name)
            self.quoted_numbers += [name] if not learned and spells_numbers(text) >= _MOSTLY else []
        return CATEGORY

    def _located(self, rows: Rows, encoder: Encoder) -> ValueError | None:
        """The same complaint about the first cell that causes it."""

        def complaint(column: pl.Series, length: int) -> str:
            try:
                encode_frame(column.head(length).to_frame(), Encoder(encoder.categorical_names), self.left_out_keys)
            except ValueError as error:
                return str(error)
            return ""

        for column in rows.frame:
            if complaint(column, len(column)):
                index = bisect.bisect(range(len(column)), False, key=lambda at: bool(complaint(column, at + 1)))
                return rows.fault(index, column.name, complaint(column, index + 1))
        return None


def context_keys(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """The keys of a column `context` of objects, each as a column."""
    if WHOLE_CONTEXT not in frame:
        return {}
    cells = frame[WHOLE_CONTEXT]
    if cells.dtype == pl.Struct:
        return {column.name: column for column in cells.struct.unnest()}
    records, decode = [], msgspec.json.Decoder(dict[str, Any]).decode
    for cell in cells.to_list():
        try:
            records.append(decode(cell))
        except (msgspec.DecodeError, TypeError, RecursionError):
            records.append({})  # Encoding the cell will say what is wrong with it, if anything.
    keys = list(dict.fromkeys(itertools.chain.from_iterable(records)))[:1000]
    columns = {key: [record.get(key) for record in records] for key in keys}
    # As text, an object or list of numbers would pass for an id that is new on every row.
    return {
        key: pl.Series(key, [None] * len(cells)) if {dict, list} & set(map(type, cells)) else series_of(key, cells)
        for key, cells in columns.items()
    }


def _are_numbers(text: pl.Series) -> bool:
    if not text.str.contains(r"(?i)\d|^(true|false|wahr|falsch|vrai|faux|verdadero|falso)$").any():
        return False
    share = spells_numbers(text)
    return share >= _MOSTLY or (share > 0.5 and round((1 - share) * len(text)) == 1)


def _as_json(text: pl.Series) -> pl.Series:
    respelled = {}
    for cell in text.filter(text.str.contains(_PYTHON)).unique():
        # A cell that stays as it is will be refused, with its line, when it is encoded.
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            with_commas = _PYTHON_VALUE.sub(lambda value: value[1] + "," * bool(value[2]), cell)
            respelled[cell] = msgspec.json.encode(ast.literal_eval(with_commas)).decode()
    return text.replace(respelled) if respelled else text
