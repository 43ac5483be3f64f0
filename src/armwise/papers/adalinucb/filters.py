"""Figures 9 and 10: what the learned filters look like."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from armwise.bandit import Bandit
from armwise.compiled.arrays import Floats2, Floats3
from armwise.evaluation.grid import Progress
from armwise.features.frames import encode_ids
from armwise.models.preference_filter import PreferenceFilter
from armwise.papers.adalinucb.findings import Findings
from armwise.papers.adalinucb.friendship import NEIGHBOURS, friendship_test, most_alike, relations_of
from armwise.papers.adalinucb.study import Study, adalinucb
from armwise.report.charts import Chart, chart
from armwise.report.page import Section

_MOST_USERS, _MOST_QUICK_USERS = 5_000, 300  # the most active are kept: pairs of users are held in full
_COMPONENTS, _GROUPS = 50, 7


def inspect_filters(study: Study, progress: Progress) -> Findings:
    users, filters = _learned_filters(study)
    if users.height <= max(NEIGHBOURS, _GROUPS):
        return Findings([Section("Figures 9 and 10: the filters", "Too few users' filters moved to compare them.")], {})
    progress(0.4)
    moves, seed = filters.reshape(users.height, -1) - 1, study.seeds.start
    alike = most_alike(moves)
    relations = relations_of(study.world.friends.keys, encode_ids(users["user"]))
    parts = [
        _maps(users, moves, seed % 2**32),
        _heat_maps(study, users["user"].to_list(), filters, alike[:, 0].tolist(), relations),
        friendship_test(alike, relations, users["visits"].to_numpy(), seed),
    ]
    return Findings.joined(parts)


def _learned_filters(study: Study) -> tuple[pl.DataFrame, Floats3]:
    """The users whose filters moved in one run with full feedback, most active first."""
    (run,) = replace(study, seeds=study.seeds[:1]).play(adalinucb("full"), keep_bandits=True)
    model = cast(PreferenceFilter, cast(Bandit, run.bandit).engine.models[0])
    users = study.world.pairs.group_by("user").len("visits").sort("visits", "user", descending=[True, False])
    filters = {row: model.filter_of(key) for row, key in enumerate(encode_ids(users["user"]))}
    moved = [row for row, matrix in filters.items() if matrix is not None and (matrix != 1).any()]
    moved = moved[: _MOST_QUICK_USERS if study.is_quick else _MOST_USERS]
    return users[moved], np.array([filters[row] for row in moved])


def _tsne(vectors: Floats2, seed: int) -> Floats2:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    reduced = PCA(min(_COMPONENTS, len(vectors)), random_state=seed).fit_transform(vectors)
    # At this size more threads gain little, and on a busy machine they spin for ten times as long.
    with threadpool_limits(1):
        return np.asarray(TSNE(perplexity=min(30, len(vectors) / 4), random_state=seed).fit_transform(reduced))


def _maps(users: pl.DataFrame, moves: Floats2, seed: int) -> Findings:
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import normalize

    directions = normalize(moves)
    groups = KMeans(_GROUPS, n_init=3, random_state=seed).fit_predict(directions)
    (x, y), (direction_x, direction_y) = _tsne(moves, seed).T, _tsne(directions, seed).T
    table = users.with_columns(x=x, y=y, direction_x=direction_x, direction_y=direction_y, group=groups + 1)
    scale = {"title": {"text": "visits"}, "tickvals": [0, 1, 2, 3], "ticktext": ["1", "10", "100", "1,000"]}
    activity = {"color": np.log10(users["visits"].to_numpy()), "colorscale": "Viridis", "colorbar": scale}
    by_group = [_points(table.filter(group=group + 1), "direction_", {}) for group in range(_GROUPS)]
    charts = [
        _picture([_points(table, "", activity)], "W, as in the paper"),
        _picture(by_group, "The direction of W − 1, coloured by k-means"),
    ]
    text = (
        f"t-SNE of {users.height:,} users' filters, from one run with full feedback; filters that never moved are left "
        f"out. t-SNE draws clumps even from noise: the silhouette of the {_GROUPS} k-means groups is "
        f"{silhouette_score(directions, groups):.2f}, where 0 means no separation and 1 full separation."
    )
    return Findings([Section("Figure 9: a map of the filters", text, charts=charts)], {"figure9_tsne": table})


def _points(table: pl.DataFrame, prefix: str, marker: dict[str, Any]) -> dict[str, Any]:
    places = {axis: table[prefix + axis].to_numpy() for axis in "xy"}
    labels = {"text": [f"user {user}" for user in table["user"]], "hoverinfo": "text"}
    return {"type": "scatter", "mode": "markers", "marker": {"size": 5} | marker} | places | labels


def _picture(traces: list[dict[str, Any]], title: str, axis: str = "", **layout: Any) -> Chart:
    heading = {"text": title, "font": {"size": 14}}
    return chart(traces, axis, axis, title=heading, showlegend=False, height=460, **layout)


def _heat_maps(
    study: Study, users: list[int], filters: Floats3, nearest: list[int], relations: dict[str, Any]
) -> Findings:
    """Two pairs of like filters, and the paper's pairs where their ids have filters."""
    second = next(row for row in range(1, len(users)) if row != nearest[0])
    pairs = [(0, nearest[0]), (second, nearest[second])]
    text = "The two most active users, each beside the user whose filter moved most alike."
    printed = study.published.pictured_users
    for ids in zip(printed[::2], printed[1::2], strict=True):
        if set(ids) <= set(users):
            pairs.append((users.index(ids[0]), users.index(ids[1])))
            text += f" Then the paper's users {ids[0]} and {ids[1]}, if it numbers them as the data does."
    facts, charts, cells = [], [], []
    for one, other in pairs:
        left, right = (filters[row].ravel() - 1 for row in (one, other))
        facts.append(
            {
                "users": f"{users[one]} and {users[other]}",
                "cosine of W − 1": f"{left @ right / np.linalg.norm(left) / np.linalg.norm(right):.2f}",
                "relation": next((name for name, related in relations.items() if related[one, other]), "neither"),
            }
        )
        for row in (one, other):
            heat = {"type": "heatmap", "z": filters[row], "x0": 1, "y0": 1, "zmid": 1, "colorscale": "RdBu"}
            charts.append(_picture([heat], f"User {users[row]}", "feature", yaxis={"autorange": "reversed"}))
            rows, columns = np.indices(filters[row].shape).reshape(2, -1) + 1
            cells.append(pl.DataFrame({"user": users[row], "row": rows, "column": columns, "w": filters[row].ravel()}))
    section = Section("Figure 10: single users' filters", text, [pl.DataFrame(facts)], charts)
    return Findings([section], {"figure10_filters": pl.concat(cells).unique(maintain_order=True)})
