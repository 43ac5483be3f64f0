"""Groups of users, cut from their friend graph."""

import warnings
from typing import Any

import numpy as np

from armwise.compiled.arrays import Ints, Ints2
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find, remove


class Clusters(State):
    """Users outside the graph share one further cluster, numbered `count`."""

    users: Table
    labels: Ints
    count: int

    def __init__(self, graph: Ints2 | None, count: int, seed: int) -> None:
        self.users = Table()
        if graph is not None:
            users, adjacency = adjacency_of(graph)
            self.labels = _cut(adjacency, count, seed)
            self.count = int(self.labels.max()) + 1
            _enrol(self.users, users)

    def forget(self, user: int) -> None:
        row = remove(self.users, user)
        if row >= 0:
            self.labels[row] = 0


def adjacency_of(graph: Ints2) -> tuple[Ints, Any]:
    """The users' keys, and a symmetric 0/1 sparse matrix over them."""
    from scipy.sparse import csr_matrix

    users, ends = np.unique(graph, return_inverse=True)
    left, right = ends.reshape(-1, 2).T
    edges = csr_matrix((np.ones(len(left)), (left, right)), shape=(len(users), len(users)))
    return users, (edges + edges.T).sign()


def _cut(adjacency: Any, count: int, seed: int) -> Ints:
    from sklearn.cluster import spectral_clustering

    if count >= adjacency.shape[0]:
        return np.arange(adjacency.shape[0])
    with warnings.catch_warnings():
        # Real friend graphs have small islands; each simply becomes a cluster.
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        labels = spectral_clustering(adjacency, n_clusters=count, random_state=seed % 2**32, assign_labels="cluster_qr")
    return np.asarray(labels, np.int64)


@kernel
def _enrol(table: Table, users: Ints) -> None:
    for user in users:
        add(table, user)


@inline
def cluster_of(clusters: Clusters, user: int) -> int:
    row = find(clusters.users, user)
    return int(clusters.labels[row]) if row >= 0 else clusters.count
