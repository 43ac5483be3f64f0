"""Open a log, whatever its format."""

import copy
import dataclasses
import os
from typing import Any

from armwise.data.item_tables import item_features
from armwise.data.known_fields import Known
from armwise.data.logs import dsjson
from armwise.data.logs.base import Log
from armwise.data.logs.options import LogOptions
from armwise.data.logs.tabular import TableLog
from armwise.data.logs.vw import VwLog, looks_like_vw
from armwise.data.logs.yahoo import YahooLog, looks_like_yahoo
from armwise.data.roles import USUAL_NAMES
from armwise.data.tables import NOT_TEXT, Dialect, Table
from armwise.data.text_files import ending_of, find_files, first_lines

__all__ = ["LogOptions", "open_log"]
_OPEN_BANDIT_ITEMS = "item_context.csv"


def open_log(source: Any, options: LogOptions | None = None, known: Known | None = None) -> Log:
    """`source` is a file, a folder, a pattern, a list of those, a data frame, or a `Log` already.

    With what is `known` to a model, the log is read as that model has met its features before.
    """
    options = options or LogOptions()
    if isinstance(source, Log):
        _allow_only(options, "a log that is open already")
        return source
    paths = find_files(source) if isinstance(source, str | os.PathLike | list | tuple) else []
    if len(paths) > 1 and (listings := [path for path in paths if path.name == _OPEN_BANDIT_ITEMS]):
        if len(listings) > 1:
            raise ValueError(f"{source} holds several of Open Bandit's logs: name one, such as {listings[0].parent}")
        paths.remove(listings[0])
        options = dataclasses.replace(options, items=listings[0]) if options.items is None else options
    lines = first_lines(paths[0], options.encoding) if paths and ending_of(paths[0]) not in NOT_TEXT else []
    if looks_like_yahoo(lines):
        _allow_only(options, "a Yahoo log")
        return YahooLog(paths)
    dialect, named = Dialect(options.encoding, options.decimal, options.sheet, has_context=True), options.categorical
    known = copy.copy(known) if known else Known()
    known.categorical = list(dict.fromkeys([*named, *known.categorical]))
    options, items = dataclasses.replace(options, categorical=known.categorical), dict(known.items)
    if options.items is not None:
        given = item_features(options.items, known, dialect=Dialect(options.encoding, options.decimal))
        texts = set(map(str, given))
        items = {action: items[action] for action in items if str(action) not in texts} | dict(given)
    if lines and looks_like_vw(lines):
        _allow_only(options, "Vowpal Wabbit's text", "ignore", "categorical", "items", "encoding")
        return VwLog(source, paths, options, items)
    if lines and dsjson.looks_like_dsjson(lines):
        _allow_only(options, "dsjson", *vars(options).keys() - USUAL_NAMES.keys() - {"rewards"})
        options = dataclasses.replace(options, **dict[str, Any](dsjson.ROLES))
        return TableLog(dsjson.DsjsonTable(source, dialect, paths), options, items, known, named, dsjson.WEIGHT)
    return TableLog(Table(source, dialect, paths, known.spellings), options, items, known, named)


def _allow_only(options: LogOptions, kind: str, *allowed: str) -> None:
    for name in options.given():
        if name not in allowed:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {kind}")
