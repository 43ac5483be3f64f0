"""Read a column's cells as numbers or as ids, however people spell them."""

import re
from collections.abc import Container

import msgspec
import numpy as np
import polars as pl

from armwise.compiled.arrays import Floats
from armwise.data.rows import Rows
from armwise.features.encoder import LARGEST_NUMBER

MISSING = ["na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "-", "–", "—", "\\n", "<na>", ""]
_TRUTHS = dict.fromkeys(["true", "wahr", "vrai", "verdadero"], "1") | dict.fromkeys(
    ["false", "falsch", "faux", "falso"], "0"
)
_ANSWERS = dict.fromkeys(["yes", "y", "t"], "1") | dict.fromkeys(["no", "n", "f"], "0")
WHOLE_ID = "0|-?[1-9][0-9]{0,17}"
_CODE = r"^(?:0\d+|\d{17,})$"  # leading zeros, or more digits than a float keeps
# Whatever may be a number, however it is spelled: digits among no letters but e, or a word for one.
NUMBER_LIKE = rf"(?i)^(?:[^a-df-z0-9]*[0-9][^a-df-z]*|\s*[+-]?(?:{'|'.join(_TRUTHS)}|nan|inf|infinity)\s*)$"
_FLOATED = r"^(\d+)\.0$"
_SAMPLED_CELLS = 30_000


def _grammar(decimal: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’\u00a0\u202f]\d{{3}})+"  # noqa: RUF001
    return rf"^[+-]?(?:(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def decimal_marks(frame: pl.DataFrame, *, may_hold_commas: bool) -> list[str]:
    """The decimal marks that a table of text shows: in its first cells or, failing that, in any with a comma."""
    marks = _marks_in(pl.concat(frame.head(min(1000, _SAMPLED_CELLS // frame.width + 1)).get_columns()))
    if marks or not may_hold_commas:
        return marks
    cells = pl.concat(frame.get_columns())
    return _marks_in(cells.filter(cells.str.contains(",", literal=True)))


def spells_numbers(cells: pl.Series) -> float:
    """The share of a column of text that is numbers, among the cells that are not missing. Codes count as none."""
    cells = cells.drop_nulls()
    if cells.str.contains(_CODE).any():
        return 0.0
    if not cells.cast(pl.Float64, strict=False).has_nulls():
        return 1.0
    bare = _bare(cells, answers=False).drop_nulls()
    fits = bare.str.contains("|".join([*_GRAMMARS.values(), r"^[+-]?inf(?:inity)?$"]))
    return float(fits.sum() / len(fits)) if len(fits) else 1.0


def read_numbers(rows: Rows, name: str, mend: str = "", *, answers: bool = False) -> pl.Series:
    """A column as finite floats, null where a cell is missing. With `answers`, yes and no are numbers too."""
    cells = rows.column(name)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        numbers = cells.cast(pl.Float64)
    else:
        cells = as_text(rows, name)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count() or rows.decimal == ",":
            numbers = _spelled(rows, cells, mend, answers)
        numbers = numbers if _are_finite(numbers) else numbers.fill_nan(None)
    if not _are_finite(numbers):
        rows.refuse(numbers.is_nan() | (numbers.abs() > LARGEST_NUMBER), name, "is not a finite number within ±1e30")
    return numbers


def plain_numbers(rows: Rows, columns: list[pl.Series], known: Container[str]) -> dict[str, pl.Series]:
    """`read_numbers` for those columns that need no closer look, in one go: a wide table would pay for each.

    Text that is not `known` to be numbers must hold one at least, and no codes.
    """
    typed, text = [], []
    for cells in columns:
        if (dtype := type(cells.dtype)) is pl.String:
            text += [cells] if rows.is_text and (cells.name in known or _may_be_number(cells[0])) else []
        elif dtype.is_numeric() or dtype is pl.Boolean:
            typed.append(cells if dtype is pl.Float64 else cells.cast(pl.Float64))
    found = {cells.name: cells for cells in typed} if typed and _are_finite(pl.concat(typed)) else {}
    return found | (_plain_text(text, rows.decimal, known) if text else {})


def read_mixed(rows: Rows, name: str) -> pl.Series:
    """A column as JSON, in which each cell is a number if it spells one, and else text."""
    text = as_text(rows, name)
    is_word = ~_bare(text, answers=False).str.contains("|".join(_GRAMMARS.values())) | text.str.contains(_CODE)
    is_word = is_word.fill_null(False)
    numbers = read_numbers(rows.holding(text.set(is_word, None).to_frame()), name).cast(pl.String)
    words = text.filter(is_word).unique()
    quoted = text.replace(words, pl.Series([msgspec.json.encode(word).decode() for word in words], dtype=pl.String))
    return quoted.zip_with(is_word, numbers).cast(pl.Binary)


def read_rewards(rows: Rows, name: str, default: float | None) -> Floats:
    rewards = read_numbers(rows, name, answers=True)
    if default is None:
        rows.refuse(rewards.is_null(), name, "is no reward; if it means 0, pass --default-reward 0")
    return rewards.fill_null(default or 0.0).to_numpy()


def as_text(rows: Rows, name: str) -> pl.Series:
    cells = rows.column(name)
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        rows.refuse(cells.is_not_null(), name, "is not a single value")
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True).alias(name)
    try:
        return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise rows.fault(
            0, name, f"its {cells.dtype} values are neither numbers nor text: pass --ignore {name}"
        ) from None


def read_ids(rows: Rows, name: str) -> pl.Series:
    """A column as text. Whole numbers lose the `.0` that pandas gives them beside missing values.

    A column that first shows them beside others, such as 1.0 and 2.5, keeps it throughout.
    """
    cells = rows.column(name)
    if not cells.dtype.is_float():
        text = as_text(rows, name)
        return text.str.replace(_FLOATED, "$1") if rows.is_text and _is_floated(rows, name, text) else text
    cells = cells.fill_nan(None)
    rows.refuse(cells.abs() > 2**53, name, "has lost digits, so it cannot be an id: store the column as text")
    return cells.cast(pl.String).str.strip_suffix(".0" if rows.floated.get(name, True) else "")


def has_whole_ids(rows: Rows, name: str) -> bool:
    """Whether a column's ids were given as integers."""
    is_typed_text = rows.column(name).dtype == pl.String and not rows.is_text
    return not is_typed_text and bool(read_ids(rows, name).str.contains(f"^(?:{WHOLE_ID})$").all())


def read_truths(text: pl.Series) -> pl.Series:
    """Text with TRUE and FALSE as 1 and 0, which is how a category spells them everywhere else."""
    if (text.drop_nulls().head(1).str.to_lowercase().is_in(list(_TRUTHS))).any():
        return text.str.to_lowercase().replace_strict(_TRUTHS, default=text)
    return text


def is_all_missing(text: pl.Series) -> bool:
    return all(part.str.to_lowercase().is_in(MISSING).all() for part in (text.head(9), text))


def _marks_in(cells: pl.Series) -> list[str]:
    point, comma = (cells.str.contains(grammar) for grammar in _GRAMMARS.values())
    return [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]


def _is_floated(rows: Rows, name: str, text: pl.Series) -> bool:
    if name not in rows.floated and text.str.ends_with(".0").any():
        rows.floated[name] = bool(text.str.contains(_FLOATED).all())
    return rows.floated.get(name, False)


def _are_finite(numbers: pl.Series) -> bool:
    return bool(np.count_nonzero(np.abs(numbers.to_numpy()) <= LARGEST_NUMBER) == len(numbers) - numbers.null_count())


def _may_be_number(cell: str | None) -> bool:
    return not cell or cell.lower() in MISSING or bool(re.match(NUMBER_LIKE, cell))


def _plain_text(columns: list[pl.Series], decimal: str | None, known: Container[str]) -> dict[str, pl.Series]:
    cells, names, height = pl.concat(columns), [column.name for column in columns], len(columns[0])
    # With its marks swapped, a number with a decimal comma casts, and one with a point does not.
    pointed = cells.str.replace_many([",", "."], [".", ","]) if decimal == "," else cells
    numbers = pointed.cast(pl.Float64, strict=False).to_numpy().reshape(-1, height)
    is_finite = np.abs(numbers) <= LARGEST_NUMBER
    gaps, is_new = np.flatnonzero(~is_finite), np.array([name not in known for name in names])
    is_plain = ~is_new | is_finite.any(axis=1)
    is_plain[gaps[~cells.gather(gaps).str.to_lowercase().is_in(MISSING).fill_null(True).to_numpy()] // height] = False
    if is_new.any():
        whole = np.flatnonzero((numbers == np.floor(numbers)) & is_new[:, None])
        is_plain[whole[cells.gather(whole).str.contains(_CODE).to_numpy()] // height] = False
    read, plain = pl.Series(numbers.ravel(), nan_to_null=True), np.flatnonzero(is_plain).tolist()
    return {names[at]: read.slice(at * height, height).alias(names[at]) for at in plain}


def _bare(cells: pl.Series, *, answers: bool) -> pl.Series:
    """Cells in lower case without currency and percent signs; truth values as digits; missing ones null."""
    text = pl.col("text")
    words = _TRUTHS | _ANSWERS if answers else _TRUTHS
    bare = text.replace(words).str.replace(r"^\((.*)\)$", "-$1").str.replace("−", "-", literal=True)
    bare = bare.str.replace(r"^([+-]?)\s*[$€£¥]\s*", "$1").str.replace(r"\s*[$€£¥%]$", "")
    lowered = cells.str.strip_chars().str.to_lowercase().to_frame("text")
    return lowered.select(pl.when(~text.is_in(MISSING)).then(bare)).to_series()


def _spelled(rows: Rows, cells: pl.Series, mend: str, answers: bool) -> pl.Series:
    bare, readings = _bare(cells, answers=answers), {}
    for mark, grammar in _GRAMMARS.items():
        digits = bare.str.replace_all(rf"[^\de+\-{mark}]", "").str.replace(",", ".", literal=True)
        readings[mark] = digits.cast(pl.Float64, strict=False).set(~bare.str.contains(grammar).fill_null(False), None)
    point, comma = readings.values()
    if point.null_count() != comma.null_count():
        numbers = min(point, comma, key=pl.Series.null_count)
    else:
        numbers = readings[rows.decimal or "."]
        if rows.decimal is None and bare.str.contains(",", literal=True).any():
            rows.refuse(point != comma, cells.name, "can be read in two ways: name the decimal mark, as in --decimal ,")
    rows.refuse(numbers.is_null() & bare.is_not_null(), cells.name, f"is not a number{mend}")
    percent = cells.str.ends_with("%").fill_null(False).to_numpy()
    return (numbers / pl.Series(np.where(percent, 100.0, 1.0))).alias(cells.name)
