"""Section 6.2: are users with like filters friends, or friends of friends, more often than chance?"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from armwise.compiled.arrays import Floats2, Ints, Ints2
from armwise.models.clusters import adjacency_of
from armwise.papers.adalinucb.findings import NO, YES, Claim, Findings
from armwise.report.page import Section

NEIGHBOURS = 5
_SHUFFLES, _BANDS, _LEVEL = 999, 10, 0.05


def relations_of(graph: Ints2, keys: Ints) -> dict[str, NDArray[np.bool_]]:
    """For each pair of these users, whether they are friends, and whether they only have a friend in common."""
    # A loop on each user puts the friendless in the matrix too.
    users, adjacency = adjacency_of(np.concatenate([graph, np.column_stack([keys, keys])]))
    rows = np.searchsorted(users, keys)
    friends, within_two = adjacency[rows][:, rows].toarray() > 0, (adjacency[rows] @ adjacency[:, rows]).toarray() > 0
    return {"friends": friends & ~np.eye(len(keys), dtype=bool), "friends of friends": within_two & ~friends}


def most_alike(directions: Floats2) -> Ints2:
    """Each row's nearest other rows, by cosine."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=NEIGHBOURS, metric="cosine").fit(directions)
    return np.asarray(search.kneighbors(return_distance=False))


def friendship_test(alike: Ints2, relations: dict[str, NDArray[np.bool_]], visits: Ints, seed: int) -> Findings:
    """Active users have more friends and more settled filters, so filters are shuffled among the equally active."""
    generator, bands = np.random.default_rng(seed), np.array_split(np.argsort(visits, kind="stable"), _BANDS)
    owners = np.tile(np.arange(len(alike)), (1 + _SHUFFLES, 1))
    for band in bands:
        owners[1:, band] = generator.permuted(owners[1:, band], axis=1)
    rows, shown, claims = [], [], []
    for name, related in relations.items():
        share, *shuffled = (related[owner[:, None], owner[alike]].mean() for owner in owners)
        chance, p_value = np.mean(shuffled), (1 + np.sum(np.array(shuffled) >= share)) / (1 + _SHUFFLES)
        rows.append({"relation": name, "share": share, "chance": chance, "p_value": p_value})
        shown.append(
            {"relation": name, "like filters": f"{share:.2%}", "chance": f"{chance:.2%}", "p": f"{p_value:.3f}"}
        )
        claim = f"Users with like filters are {name} more often than chance"
        claims.append(Claim(claim, YES if p_value < _LEVEL else NO, f"{share:.2%} against {chance:.2%}"))
    text = (
        f"Each user is paired with the {NEIGHBOURS} whose filters moved most alike (the cosine of W − 1). Chance is "
        f"the mean of {_SHUFFLES} shuffles of filters among users with about as many visits; the claim holds if "
        f"p < {_LEVEL}. The paper gives examples but no figure. Friends share tastes, so a surplus shows that "
        "filters reflect taste, not that they help."
    )
    section = Section("Are users with like filters friends?", text, [pl.DataFrame(shown)])
    return Findings([section], {"friendship": pl.DataFrame(rows)}, claims)
