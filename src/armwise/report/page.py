"""A report: the verdict first, then sections of tables and charts, in one file that works offline."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from armwise.files import replacing
from armwise.report.charts import Chart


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

    def html(self) -> str:
        import jinja2
        from plotly.io.json import to_json_plotly
        from plotly.offline import get_plotlyjs

        templates = jinja2.Environment(loader=jinja2.PackageLoader("armwise.report"), autoescape=True)
        templates.policies["json.dumps_function"] = to_json_plotly
        templates.policies["json.dumps_kwargs"] = {}
        return templates.get_template("page.html").render(page=self, plotly=get_plotlyjs())

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as draft:
            draft.write_text(self.html(), encoding="utf-8")


def as_text(table: pl.DataFrame) -> str:
    """A table of formatted cells, whole, for a `repr`."""
    hidden = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    with pl.Config(**hidden, tbl_rows=-1, tbl_cols=-1, fmt_str_lengths=200, tbl_width_chars=160):  # type: ignore[arg-type]
        return str(table.fill_null("–"))
