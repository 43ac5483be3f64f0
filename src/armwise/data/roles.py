"""Which column plays which part, by its usual names."""

import re
from collections.abc import Iterable, Mapping

import polars as pl

from armwise.data.rows import plain_name, require_column, respellings
from armwise.data.times import TIME_OF_DAY
from armwise.features.frames import WHOLE_CONTEXT

# The first name that a table has wins.
USUAL_NAMES = {
    "action": "action action_id item_id item arm arm_id chosen_action article_id product_id ad_id banner_id offer_id "
    "content_id variant variant_id creative_id article product banner offer ad sku shown",
    "reward": "reward click clicked is_click is_clicked clicks conversion converted revenue purchased purchase outcome",
    "probability": "probability propensity propensity_score pscore prob action_probability action_prob "
    "logging_probability logging_prob",
    "user": "user user_id uid customer_id visitor_id member_id client_id customer visitor",
    "timestamp": "timestamp ts event_time event_timestamp datetime time shown_at created_at impression_time "
    "event_date date",
    "candidates": "candidates candidate_ids candidate_actions candidate_items available_actions actions pool",
    "position": "position slot pos",
}
CATEGORICAL_LIST = "armwise_categorical"  # in an export: a JSON list of the features whose numbers are categories
_USUAL = {plain_name(name): role for role, names in USUAL_NAMES.items() for name in names.split()}
_KEY = re.compile(r"(event|impression|request|decision|row|log)(id|uuid|key)|id|uuid|index|unnamed0|indexlevel0|")


def usual_role(column: str) -> str | None:
    return _USUAL.get(plain_name(column))


def usual_column(columns: Iterable[str], names: str) -> str | None:
    by_plain_name = {plain_name(column): column for column in reversed(list(columns))}
    return next((by_plain_name[name] for name in map(plain_name, names.split()) if name in by_plain_name), None)


def find_roles(
    columns: Iterable[str], named: Mapping[str, str | None], table: str, first: pl.DataFrame
) -> dict[str, str]:
    """The column of each role in `named` that the table has: the one named, or else one with a usual name."""
    columns = list(columns)
    roles = {role: require_column(columns, str(name), table) for role, name in named.items() if name is not None}
    if len(set(roles.values())) < len(roles):
        raise ValueError(f"one column cannot play two parts: {', '.join(f'--{r} {c}' for r, c in roles.items())}")
    usual = [column for column in columns if usual_role(column)]
    for role in named:
        free = [column for column in usual if column not in roles.values()]
        while role not in roles and (column := usual_column(free, USUAL_NAMES[role])):
            free.remove(column)
            roles |= {role: column} if _suits(role, first[column]) else {}
    return roles


def _suits(role: str, cells: pl.Series) -> bool:
    """A `time` of "morning" or 09:30, and a `position` of "left", are context despite their names. So are objects."""
    if role != "candidates" and (cells.dtype == pl.Struct or (cells.dtype == pl.String and _holds_objects(cells))):
        return False
    if role not in ("timestamp", "position") or cells.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Time):
        return True
    text = cells.head(100).drop_nulls().cast(pl.String, strict=False)
    return text.is_empty() or bool((text.str.contains(r"\d") & ~text.str.contains(TIME_OF_DAY)).any())


def _holds_objects(cells: pl.Series) -> bool:
    return bool(cells.head(100).str.contains(r"""^\{\s*["']""").any())


def reserved_spellings(frame: pl.DataFrame, features: frozenset[str]) -> dict[str, str]:
    """Reserved names that columns spell in another way. A `Context` of single values is a feature like any other."""
    columns = [name for name in frame.columns if name not in features or name == WHOLE_CONTEXT]
    alike = respellings(columns, (WHOLE_CONTEXT, CATEGORICAL_LIST))
    return {name: reserved for name, reserved in alike.items() if _is_nested(frame[name])}


def _is_nested(cells: pl.Series) -> bool:
    return cells.dtype.is_nested() or (cells.dtype == pl.String and bool(cells.str.contains(r"^[\[{]").any()))


def is_key(column: str) -> bool:
    """Whether a column numbers the rows instead of describing them."""
    return bool(_KEY.fullmatch(plain_name(column)))
