"""Where the context has few features: a vector of them, and regressions per action with a full covariance."""

from armwise.compiled.arrays import Floats
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.lanes import padded
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find
from armwise.features.encoder import Features
from armwise.models.auto.rewards import Outcome, assess
from armwise.models.covariance import Regressions, dot, open_regression, prepare_work, project, update_projected

PRIORS = (2.0, 30.0)
# Numbers allowed in one expert's covariances. Indicators gain less from them than measurements do.
_BUDGET, _BUDGET_FOR_NUMBERS = 150_000, 2_500_000
_WIDEST = 550  # an update costs the square of this


class Dense(State):
    columns: Table  # place 0 of the vector is the intercept, so a feature's place is its row plus one
    experts: list[Regressions]
    vector: Floats
    novelty: float  # the squared length of the event's features that have no place yet
    scratch = ("vector", "novelty")

    def __init__(self) -> None:
        super().__init__(columns=Table(), experts=[Regressions(1 / prior, "action") for prior in PRIORS])


@kernel
def stretch_dense(dense: Dense, factor: float, shift: float) -> None:
    for index in range(len(dense.experts)):
        expert = dense.experts[index]
        for row in range(expert.owners.rows):
            for place in range(expert.weights.shape[1]):
                expert.weights[row, place] *= factor
            expert.weights[row, 0] += shift * (expert.owners.keys[row] != 0)


@inline
def width_of(dense: Dense) -> int:
    return dense.columns.rows + 1


@inline
def fits_budget(dense: Dense, context: Features, actions: int, numbers: int) -> bool:
    width = width_of(dense)
    for entry in range(context.count):
        width += find(dense.columns, context.keys[entry]) < 0
    budget = _BUDGET + _BUDGET_FOR_NUMBERS * min(numbers / width, 1.0) ** 2
    return width <= _WIDEST and max(actions, 2) * width * width <= budget


@kernel
def fill_vector(dense: Dense, context: Features, enrolling: bool) -> None:
    for entry in range(context.count if enrolling else 0):
        if find(dense.columns, context.keys[entry]) < 0:
            add(dense.columns, context.keys[entry])
    reserve(dense, "vector", padded(width_of(dense)))
    vector = dense.vector
    for place in range(padded(width_of(dense))):
        vector[place] = 0.0
    vector[0], dense.novelty = 1.0, 0.0
    for entry in range(context.count):
        place = find(dense.columns, context.keys[entry]) + 1
        if place > 0:
            vector[place] += context.values[entry]
        else:
            dense.novelty += context.values[entry] ** 2


@kernel
def predict_expert(dense: Dense, expert: Regressions, key: int, usual: float, is_weighty: bool) -> tuple[float, float]:
    """An action's logit, which is `usual` if it is new. The costly variance is 0 unless the expert `is_weighty`."""
    row, width, vector = find(expert.owners, key), width_of(dense), dense.vector
    if row < 0:
        return usual, (dot(vector, vector, width) + dense.novelty) / expert.ridge
    prepare_work(expert)
    variance = project(expert.roots[row], vector, width, expert.work[0]) if is_weighty else 0.0
    return dot(expert.weights[row], vector, width), variance + dense.novelty / expert.ridge


@kernel
def learn_logistic(
    regressions: Regressions, row: int, x: Floats, width: int, offset: float, outcome: Outcome
) -> tuple[float, float, float]:
    """Update one regression under the logistic link. Returns its logit and variance before, and its loss."""
    mean = dot(regressions.weights[row], x, width)
    variance = project(regressions.roots[row], x, width, regressions.work[0])
    loss, g, h = assess(offset + mean, variance, outcome)
    # The weighted observation that moves a linear regression exactly as g and h ask.
    h = min(max(h, 1e-12), 0.999 / variance)
    update_projected(regressions, row, x, width, mean + g / h, h / (1.0 - h * variance))
    return offset + mean, variance, loss


@inline
def learn_expert(
    dense: Dense, expert: Regressions, key: int, usual: float, outcome: Outcome
) -> tuple[float, float, float]:
    is_new = find(expert.owners, key) < 0
    row = open_regression(expert, key, width_of(dense))
    if is_new:
        expert.weights[row, 0] = usual
    return learn_logistic(expert, row, dense.vector, width_of(dense), 0.0, outcome)
