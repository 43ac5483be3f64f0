"""What every comparison and reproduction offers its reader."""

import os
from abc import ABC, abstractmethod
from typing import Any

import polars as pl

from armwise.report.page import Page, as_text


class Result(ABC):
    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def verdict(self) -> str: ...

    @abstractmethod
    def summary(self) -> pl.DataFrame:
        """The main figures as text, for people."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def page(self) -> Page: ...

    def summaries(self) -> dict[str, pl.DataFrame]:
        """The tables that a command prints, by heading."""
        return {self.title: self.summary()}

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write a self-contained HTML report."""
        self.page().save(path)

    def __repr__(self) -> str:
        return f"{self.title}: {self.verdict}\n{as_text(self.summary())}"
