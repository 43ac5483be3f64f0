"""Open a log, whatever its format."""

from typing import Any

from armwise.data.logs.base import Log
from armwise.data.logs.options import LogOptions
from armwise.data.logs.tabular import TableLog

__all__ = ["LogOptions", "open_log"]


def open_log(source: Any, options: LogOptions | None = None) -> Log:
    """`source` is a file, a folder, a pattern, a list of those, a data frame, or a `Log` already."""
    options = options or LogOptions()
    if isinstance(source, Log):
        return source
    return TableLog(source, options)
