"""What models take from a friend graph: groups of users, the ties between groups, and users' coordinates."""

import warnings
from typing import Any

import numpy as np

from armwise.compiled.arrays import Floats2, Ints, Ints2
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find, remove

_FACTORISED_USERS = 2_500  # the exact eigensolver's time grows with the cube of the users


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


class Embedding(State):
    """A constant, then a unit vector from the graph's leading singular vectors; zeros for users outside it."""

    users: Table
    places: Floats2  # by row of `users`; the last serves those outside the graph, for whom `find` gives -1

    def __init__(self, graph: Ints2 | None, axes: int, seed: int) -> None:
        self.users, coordinates = Table(), np.zeros((0, 0))
        if graph is not None and axes > 0:
            users, adjacency = adjacency_of(graph)
            coordinates = _embed(_with_loops(adjacency), axes, seed)
            _enrol(self.users, users)
        self.places = np.column_stack([np.ones(len(coordinates) + 1), np.pad(coordinates, ((0, 1), (0, 0)))])

    def forget(self, user: int) -> None:
        row = remove(self.users, user)
        if row >= 0:
            self.places[row] = 0


def influence_of(clusters: Clusters, graph: Ints2) -> Floats2:
    """By column, the share of a cluster's friendships that leads to each cluster. Users count as their own friends."""
    edges, ties = _with_loops(adjacency_of(graph)[1]).tocoo(), np.zeros((clusters.count + 1, clusters.count + 1))
    np.add.at(ties, (clusters.labels[edges.row], clusters.labels[edges.col]), 1)
    ties += np.diag(~ties.any(axis=0))
    return np.asarray(ties / ties.sum(axis=0))


def adjacency_of(graph: Ints2) -> tuple[Ints, Any]:
    """The users' keys, and a symmetric 0/1 sparse matrix over them."""
    from scipy.sparse import csr_matrix

    users, ends = np.unique(graph, return_inverse=True)
    left, right = ends.reshape(-1, 2).T
    edges = csr_matrix((np.ones(len(left)), (left, right)), shape=(len(users), len(users)))
    return users, (edges + edges.T).sign()


def _with_loops(adjacency: Any) -> Any:
    from scipy.sparse import identity

    return (adjacency + identity(adjacency.shape[0])).sign()


def _embed(adjacency: Any, axes: int, seed: int) -> Floats2:
    from sklearn.utils.extmath import randomized_svd

    # The Laplacian's leading vectors would only mark the graph's islands.
    vectors, _, _ = randomized_svd(adjacency, min(axes, adjacency.shape[0]), random_state=seed % 2**32)
    # The floor leaves users whom these vectors do not reach at the origin, instead of magnifying rounding.
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6))


def _cut(adjacency: Any, count: int, seed: int) -> Ints:
    from sklearn.cluster import spectral_clustering

    if count >= adjacency.shape[0]:
        return np.arange(adjacency.shape[0])
    with warnings.catch_warnings():
        # Real friend graphs have small islands; each simply becomes a cluster.
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        # Vectors that miss the iterative solver's tolerance still cut well.
        warnings.filterwarnings("ignore", "Exited")
        solver = {"eigen_solver": "lobpcg", "eigen_tol": 1e-3} if adjacency.shape[0] > _FACTORISED_USERS else {}
        labels = spectral_clustering(
            adjacency, n_clusters=count, random_state=seed % 2**32, assign_labels="cluster_qr", **solver
        )
    return np.asarray(labels, np.int64)


@kernel
def _enrol(table: Table, users: Ints) -> None:
    for user in users:
        add(table, user)


@inline
def cluster_of(clusters: Clusters, user: int) -> int:
    row = find(clusters.users, user)
    return int(clusters.labels[row]) if row >= 0 else clusters.count
