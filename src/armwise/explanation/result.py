"""What `Bandit.explain` returns."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from armwise.decision import Decision
from armwise.engine.catalog import Catalog, plain_id
from armwise.engine.core import Engine
from armwise.explanation.overview import EXPLAINED_ACTIONS, action_table, feature_table, filter_table, member_table
from armwise.explanation.reasons import candidate_table, cause, reason_table
from armwise.features.items import ActionId
from armwise.features.keys import NOBODY, key_of
from armwise.policies import Policy
from armwise.report.charts import Range, chart, plain, range_chart
from armwise.report.page import Page, Section, as_text

_SHOWN_ROWS = 20
_TABLES = ("actions", "features", "members", "filter", "candidates", "reasons")


@dataclass(frozen=True, repr=False)
class Explanation:
    """Tables are Polars frames, and None where they do not apply."""

    policy: str
    events: int
    verdict: str
    actions: pl.DataFrame  # action, shown, expected, low, high
    features: pl.DataFrame  # action (null for items' features), feature, effect, change
    members: pl.DataFrame | None  # member, estimated_reward, share
    filter: pl.DataFrame | None  # feature, weights
    candidates: pl.DataFrame | None  # action, expected, probability
    reasons: pl.DataFrame | None  # action, feature, effect

    @property
    def title(self) -> str:
        return f"{self.policy} after {self.events:,} events"

    def to_dict(self) -> dict[str, Any]:
        tables = {name: getattr(self, name) for name in _TABLES}
        listed = {name: table.to_dicts() for name, table in tables.items() if table is not None}
        return {"policy": self.policy, "events": self.events, "verdict": self.verdict} | listed

    def sections(self, rows: int = _SHOWN_ROWS) -> list[Section]:
        """The tables as text, for people; long ones are cut to `rows`."""
        sections = []
        if self.candidates is not None and self.reasons is not None:
            candidates = _formatted(self.candidates.head(rows), expected=".4g", probability=".2%")
            about = "Candidates as ranked, and what each input adds to the leaders' expected rewards."
            sections.append(Section("The decision", about, [_with_moves(candidates, self.reasons)]))
        actions = self.actions.head(rows)
        table = _with_moves(_formatted(actions, shown=",", expected=".4g", low=".4g", high=".4g"), self.features)
        about = "The reward to expect where an action is shown, with its 95% interval."
        cut = f" The {rows} most shown of {self.actions.height:,}." if self.actions.height > rows else ""
        ranges = [Range(action, *figures) for action, _, *figures in actions.iter_rows()]
        shown = self.actions["shown"].to_numpy()
        mean = float(np.average(self.actions["expected"].to_numpy(), weights=shown)) if ranges else 0.0
        charts = [range_chart(ranges, "expected reward", ("all actions", mean))] if ranges else []
        sections.append(Section("Actions", about + cut, [table], charts))
        of_items = self.features.filter(pl.col("action").is_null()).drop("action")
        if of_items.height:
            about = "How an item's features move its expected reward."
            sections.append(Section("Item features", about, [_formatted(of_items, effect="+.3g")]))
        if self.members is not None:
            about = "Each member's estimated reward, and its share of the traffic."
            sections.append(Section("Members", about, [_formatted(self.members, estimated_reward=".4g", share=".1%")]))
        if self.filter is not None:
            sections.append(_filter_section(self.filter))
        return sections

    def page(self) -> Page:
        return Page(self.title, self.verdict, [], self.sections(EXPLAINED_ACTIONS))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write a self-contained HTML report."""
        self.page().save(path)

    def __repr__(self) -> str:
        tables = [f"{section.title}\n{as_text(section.tables[0])}" for section in self.sections()]
        return "\n".join([f"{self.title}: {self.verdict}", *tables])


def explain(
    engine: Engine, catalog: Catalog, policy: Policy, decision: Decision | None, user: ActionId | None, top: int
) -> Explanation:
    if decision is not None and not isinstance(decision, Decision):
        raise ValueError("explain takes the Decision that choose returned; name a user with user=")
    actions = action_table(engine)
    visitor = NOBODY if user is None else key_of(plain_id(user))
    preferences = None if user is None else filter_table(engine, visitor)
    if user is not None and preferences is None:
        raise ValueError(f"user {user!r} has no preference filter: only adalinucb keeps one, for users that it has met")
    return Explanation(
        policy=repr(policy),
        events=engine.ledger.events,
        verdict=_headline(actions) if decision is None else cause(decision),
        actions=actions,
        features=feature_table(engine, catalog, actions["action"].head(EXPLAINED_ACTIONS).to_list(), visitor, top),
        members=member_table(engine, policy),
        filter=preferences,
        candidates=None if decision is None else candidate_table(decision),
        reasons=None if decision is None else reason_table(engine, catalog, decision, top),
    )


def _headline(actions: pl.DataFrame) -> str:
    if actions.is_empty():
        return "Nothing has been learned yet."
    action, shown, expected, low, high = actions.row(0)
    return f"{action} was shown most ({shown:,} times), and earns {expected:.3g} a time ({low:.3g} to {high:.3g})."


def _formatted(table: pl.DataFrame, **forms: str) -> pl.DataFrame:
    columns = table.to_dict(as_series=False)
    columns |= {name: [format(value, form) for value in columns[name]] for name, form in forms.items()}
    return pl.DataFrame({name.replace("_", " "): pl.Series(cells, dtype=pl.String) for name, cells in columns.items()})


def _with_moves(table: pl.DataFrame, effects: pl.DataFrame) -> pl.DataFrame:
    moves: dict[str, list[str]] = {}
    for action, feature, effect, *_ in effects.iter_rows():
        moves.setdefault(action, []).append(f"{feature} {effect:+.2g}")
    cells = [", ".join(moves.get(action, ())) or None for action in table["action"]]
    return table.hstack([pl.Series("moved most by", cells, pl.String)])


def _filter_section(preferences: pl.DataFrame) -> Section:
    labels, weights = [plain(label) for label in preferences["feature"]], np.array(preferences["weights"].to_list())
    places = list(range(len(labels)))
    heat = {"type": "heatmap", "z": weights, "zmid": 1, "colorscale": "RdBu"}
    ticks = {"tickvals": places, "ticktext": labels} if len(labels) <= 40 else {}
    picture = chart([heat], "feature", "feature", xaxis=ticks, yaxis=ticks | {"autorange": "reversed"}, height=640)
    furthest = np.unravel_index(np.argsort(-np.abs(weights - 1), axis=None)[:5], weights.shape)
    names = preferences["feature"].to_list()
    rows = [(names[row], names[column], f"{weights[row, column]:.4f}") for row, column in zip(*furthest, strict=True)]
    table = pl.DataFrame(rows, schema=["feature", "with feature", "weight"], orient="row")
    return Section("Preference filter", "Weights start at 1; these have moved furthest.", [table], [picture])
