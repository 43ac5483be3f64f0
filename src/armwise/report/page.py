"""A report: the verdict first, then sections of tables and charts, in one file that works offline."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from armwise.files import replacing
from armwise.report.charts import Chart

if TYPE_CHECKING:
    import jinja2

_FIGURE = re.compile(r"[+-]?\d")
_SCRIPT_PLACE = b"<script></script>"


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[pl.DataFrame] = ()  # cells are shown as they are, so format numbers first
    charts: Sequence[Chart] = ()


@dataclass(frozen=True)
class Page:
    title: str
    verdict: str
    notes: Sequence[str]
    sections: Sequence[Section]

    def save(self, path: str | os.PathLike[str]) -> None:
        # Plotly's five megabytes go round the template, which would copy and encode them again.
        head, _, tail = _template().render(page=self).encode().rpartition(_SCRIPT_PLACE)
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines([head, b"<script>", _plotly(), b"</script>", tail])


def text_columns(table: pl.DataFrame) -> list[bool]:
    """Which columns to align left: the first, and those that hold more words than figures."""
    columns = [[str(cell) for cell in column[:50].to_list() if cell not in (None, "–")] for column in table]
    figures = [sum(bool(_FIGURE.match(cell)) for cell in cells) for cells in columns]
    return [index == 0 or 2 * figures[index] < len(cells) for index, cells in enumerate(columns)]


def as_text(table: pl.DataFrame) -> str:
    """A table of formatted cells, whole, for a `repr`."""
    hidden = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    with pl.Config(**hidden, tbl_rows=-1, tbl_cols=-1, fmt_str_lengths=200, tbl_width_chars=160):  # type: ignore[arg-type]
        return str(table.fill_null("–"))


@functools.cache
def _template() -> "jinja2.Template":
    import jinja2

    templates = jinja2.Environment(loader=jinja2.PackageLoader("armwise.report"), autoescape=True, auto_reload=False)
    templates.policies |= {"json.dumps_function": _as_json, "json.dumps_kwargs": {}}
    return templates.get_template("page.html", globals={"text_columns": text_columns})


def _as_json(chart: Any) -> str:
    """NumPy's arrays and numbers become plain ones, and NaN null."""
    return msgspec.json.encode(chart, enc_hook=lambda value: value.tolist()).decode()


@functools.cache
def _plotly() -> bytes:
    from plotly.offline import get_plotlyjs

    return bytes(get_plotlyjs().encode())
