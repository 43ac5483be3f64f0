"""What a rerun of a paper offers besides its report."""

import os
from abc import abstractmethod
from pathlib import Path

import polars as pl

from armwise.files import replacing
from armwise.report.result import Result


class PaperResult(Result):
    @property
    @abstractmethod
    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table and figure, unformatted, with a column that names the data."""

    def write_tables(self, folder: str | os.PathLike[str]) -> None:
        """Write a CSV file for each table and figure."""
        Path(folder).mkdir(exist_ok=True)
        for name, table in self.tables.items():
            with replacing(Path(folder, f"{name}.csv")) as draft:
                table.write_csv(draft)
