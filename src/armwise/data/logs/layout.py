"""What each column of a log is taken for, going by its name."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import polars as pl

from armwise.data.contexts import ContextReader, context_keys
from armwise.data.known_fields import Known
from armwise.data.logs.join import RewardJoin
from armwise.data.logs.leaks import SAMPLE_ROWS
from armwise.data.logs.options import LogOptions
from armwise.data.pools import read_candidates
from armwise.data.roles import CATEGORICAL_LIST, USUAL_NAMES, find_roles, is_key, usual_role
from armwise.data.rows import Rows, find_column, require_columns
from armwise.data.tables import Table
from armwise.data.times import clock_beside
from armwise.features.wire import pack, unpack


class Layout:
    """`uses` says what each column that is not context is for; `context` reads the others."""

    def __init__(
        self, table: Table, options: LogOptions, known: Known, named_categories: Iterable[str], items: Mapping[Any, Any]
    ) -> None:
        first = table.first()
        self.columns = columns = first.frame.columns
        named = {role: getattr(options, role) for role in USUAL_NAMES if role != "reward" or options.rewards is None}
        wanted = [*options.ignore, *options.keep, *named_categories, *map(str, filter(None, named.values()))]
        inner = context_keys(first.frame.head(SAMPLE_ROWS)) if wanted else {}
        if not all(find_column([*columns, *inner], name) for name in wanted):
            self.columns = columns = table.all_columns()
            first = first.holding(pl.DataFrame([first.column(name) for name in columns]))
        present = [*columns, *inner]
        ignored = require_columns(present, options.ignore, table.name)
        self.kept = require_columns(present, options.keep, table.name)
        with_roles = {find_column(columns, str(name)) for name in named.values() if name}
        context = {*known.context.claims(columns), *(name for name in self.kept if name not in inner)} - with_roles
        free = [name for name in columns if name not in ignored and name not in context]
        self.roles = find_roles(free, named, table.name, first.frame)
        for role in ("action", "reward"):
            if role in named and role not in self.roles:
                raise ValueError(
                    f"{table.name} has no {role} column: name it with --{role}; it has {', '.join(columns):.300}"
                )
        self._drop_empty_roles(
            table, [role for role in self.roles if role not in ("action", "reward") and not named[role]]
        )
        self.clock = clock_beside(self.roles.get("timestamp"), first.frame[free])
        self.join = None if options.rewards is None else RewardJoin(options, columns, self.roles, table.name)
        self.uses = {name: "key, not context" for name in columns if is_key(name) and name not in context}
        if self.join:
            self.uses |= dict.fromkeys(self.join.keys, "key of the rewards")
        # A second column with a reward's name, such as revenue beside click, is an outcome too.
        outcomes = [name for name in free if usual_role(name) == "reward"]
        earlier = [name for name in known.left_out if name not in self.kept and not known.context.holds(name)]
        self.uses |= dict.fromkeys(set(earlier).intersection(columns), "left out, as before (see --keep)")
        self.uses |= dict.fromkeys(outcomes, "left out: another outcome (see --reward, --keep)")
        self.uses |= dict.fromkeys(ignored, "ignored") | {name: role for role, name in self.roles.items()}
        self.uses |= {self.clock: "timestamp: the time of day"} if self.clock else {}
        # Names with dots lie inside nested values.
        described = (features for item in items.values() if isinstance(features := unpack(pack(item)), dict))
        plain = [name for name in named_categories if "." not in name]
        of_items = map(str, next(described, ()) if plain else ())
        categories = require_columns(dict.fromkeys([*present, *of_items]), plain, table.name)
        others = [name for name in options.categorical if name not in plain]
        if CATEGORICAL_LIST in free:
            others += _listed_categories(first)
            self.uses[CATEGORICAL_LIST] = "names of categories"
        self.context = ContextReader(dict.fromkeys([*categories, *others]), self.uses, [*ignored, *earlier])
        self.context.follow(known.context, table.floated)
        self.ignored = ignored
        self._spell_actions_as_listed(table)

    def _spell_actions_as_listed(self, table: Table) -> None:
        """Beside a candidate "1.0", the action 1.0 is no whole number that was saved as a float."""
        first, action, listed = table.first(), self.roles["action"], self.roles.get("candidates")
        if listed and first.is_text and (shown := str(first.column(action)[0])).endswith(".0"):
            table.floated[action] = shown not in read_candidates(first, listed)[1][0]

    def _drop_empty_roles(self, table: Table, roles: list[str]) -> None:
        """An export has these columns whether or not it has anything to put in them."""
        for rows in table.chunks():
            roles = [role for role in roles if rows.column(self.roles[role]).is_null().all()]
            if not roles:
                return
        self.roles = {role: name for role, name in self.roles.items() if role not in roles}


def _listed_categories(rows: Rows) -> list[str]:
    cells, names = rows.column(CATEGORICAL_LIST), []
    for cell in cells.drop_nulls().unique(maintain_order=True).to_list():
        try:
            names += msgspec.convert(msgspec.json.decode(cell) if isinstance(cell, str) else cell, list[str])
        except (msgspec.DecodeError, RecursionError):
            raise rows.fault(cells.to_list().index(cell), cells.name, 'this is no list such as ["zip"]') from None
    return names
