"""The peers of single calls. Each takes a shape and returns a function that decides and learns one event."""

import itertools

import numpy as np
import vowpalwabbit

from benchmarks.cases import simulated_log

PERIOD = 10  # events to a click
ALPHA = RIDGE = 0.3  # as in the policies that rank items for a user
SERIES = np.array([0.5, 0.249999419, -0.0208254095, 0.002053929, -0.0001694238])  # σ(t) in powers 0, 1, 3, 5, 7


def events(shape):
    """Contexts and rewards without end."""
    generator = np.random.default_rng(0)
    rewards = [float(event % PERIOD == 0) for event in range(200)]
    return itertools.cycle(zip(generator.normal(size=(200, shape.features)), rewards, strict=True))


def item_vectors(shape):
    return np.random.default_rng(0).normal(size=(shape.actions, shape.features)) / shape.features**0.5


def some_users(shape):
    return itertools.cycle(simulated_log(shape)["user"].sample(20_000, seed=0).to_list())


def vw(shape, mode="", ranks=False):
    """Its fastest mode, with the text made beforehand."""
    options = f"--cb_explore {shape.actions} {mode} --quiet" + (" -b 22" if shape.users else "")
    workspace, users = vowpalwabbit.Workspace(options), some_users(shape) if shape.users else itertools.repeat("")
    some = itertools.islice(events(shape), 50)
    stream = itertools.cycle([("| " + " ".join(f"{at}:{v:.4f}" for at, v in enumerate(x)), r) for x, r in some])
    ids = shape.ids

    def step():
        text, reward = next(stream)
        text = f"{text} {next(users)}"
        chances = workspace.predict(text)
        pick = chances.index(max(chances))
        workspace.learn(f"{pick + 1}:{-reward}:{chances[pick]} {text}")
        return ranks and [ids[at] for at in np.argsort(chances)[::-1].tolist()]

    return step


def mabwiser(shape, policy):
    from mabwiser.mab import MAB, LearningPolicy

    bandit, ids, stream = MAB(shape.ids, getattr(LearningPolicy, policy)()), shape.ids, events(shape)
    contexts, rewards = map(np.array, zip(*itertools.islice(stream, len(ids)), strict=True))
    is_linear = policy.startswith("Lin")
    bandit.fit(ids, rewards, contexts if is_linear else None)

    def step():
        x, reward = next(stream)
        context = x[None] if is_linear else None
        bandit.partial_fit([bandit.predict(context)], [reward], context)

    return step


def numpy_counts(shape, samples=False, draws=1):
    """UCB1, or Thompson sampling. With many `draws`, also the pick's probability, as its share of wins."""
    generator, stream = np.random.default_rng(0), events(shape)
    clicks, misses = np.ones(shape.actions), np.full(shape.actions, 2.0)

    def step():
        if samples:
            picks = generator.beta(clicks, misses, (draws, shape.actions)).argmax(axis=1)
        else:
            trials = clicks + misses
            picks = [(clicks / trials + np.sqrt(2 * np.log(trials.sum()) / trials)).argmax()]
        (clicks if next(stream)[1] else misses)[picks[0]] += 1
        return draws > 1 and np.mean(picks == picks[0])

    return step


def numpy_gaussian_chance(shape, draws=1000):
    """Thompson sampling of linear scores, with the pick's probability as its share of wins."""
    generator, weights, stream = np.random.default_rng(0), item_vectors(shape), events(shape)

    def step():
        picks = (weights @ next(stream)[0] + generator.standard_normal((draws, shape.actions))).argmax(axis=1)
        return np.mean(picks == picks[0])

    return step


def numpy_mixed_chance(shape):
    """The pick's probability under both kinds of Thompson sampling, as an ensemble that has both needs it."""
    by_counts, by_scores = numpy_counts(shape, samples=True, draws=1000), numpy_gaussian_chance(shape)
    return lambda: by_counts() + by_scores()


def rank_one(inverse, gain, noise):
    inverse -= gain[:, None] * (gain / noise)


def row_dots(left, right):
    return np.einsum("ij,ij->i", left, right)


def numpy_linucb(shape, samples=False):
    """A regression per action, with optimism or with Thompson sampling."""
    width, stream, generator = shape.features + 1, events(shape), np.random.default_rng(0)
    inverses, moments = np.tile(np.eye(width), (shape.actions, 1, 1)), np.zeros((shape.actions, width))

    def step():
        x, reward = next(stream)
        x = np.append(x, 1.0)
        gains = (inverses.reshape(-1, width) @ x).reshape(-1, width)
        bonuses = np.sqrt(gains @ x)
        if samples:
            bonuses *= generator.standard_normal(shape.actions)
        pick = (row_dots(gains, moments) + bonuses).argmax()
        rank_one(inverses[pick], gains[pick], 1 + gains[pick] @ x)
        moments[pick] += reward * x

    return step


def numpy_hybrid(shape):
    """Shared weights plus the user's own, by rank-one updates in place of the paper's inversions."""
    items, stream, width = item_vectors(shape), events(shape), shape.features
    own, shared, coupling = np.eye(width) / RIDGE, np.eye(width) / RIDGE, np.zeros((width, width))
    own_weights, shared_weights = np.zeros(width), np.zeros(width)

    def step():
        rests = items - items @ coupling
        gains, shared_gains = items @ own, rests @ shared
        means, variances = items @ own_weights + rests @ shared_weights, row_dots(gains, items)
        totals = variances + row_dots(shared_gains, rests)
        pick, reward = (means + ALPHA * np.sqrt(totals)).argmax(), next(stream)[1]
        gain, shared_gain, noise, whole_noise = gains[pick], shared_gains[pick], 1 + variances[pick], 1 + totals[pick]
        own_weights[:] += gain * ((reward - items[pick] @ own_weights) / noise)
        shared_weights[:] += shared_gain * ((reward - means[pick]) / whole_noise)
        np.add(coupling, gain[:, None] * (rests[pick] / noise), out=coupling)
        rank_one(own, gain, noise)
        rank_one(shared, shared_gain, whole_noise)

    return step


def numpy_colin(shape):
    """Two friends and everybody else. It is kept in each cluster's own weights, so that choosing reads one block."""
    items, stream, width = item_vectors(shape), events(shape), shape.features
    influence = np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])
    inverse, weights = np.kron(influence.T @ influence, np.eye(width) / RIDGE), np.zeros(3 * width)

    def step():
        means, variances = items @ weights[:width], row_dots(items @ inverse[:width, :width], items)
        pick = (means + ALPHA * np.sqrt(variances)).argmax()
        gain, noise = items[pick] @ inverse[:width], 1 + variances[pick]
        weights[:] += gain * ((next(stream)[1] - means[pick]) / noise)
        rank_one(inverse, gain, noise)

    return step


def gated(rows, is_small):
    """Two functions of rows a: of a matrix M, each (σ(aaᵀ) ⊙ M)ᵀa; and of errors e, the sum of e·diag(a)·σ(aaᵀ).

    Small features take σ's polynomial, which makes each of them one matrix product.
    """
    if not is_small:
        scaled = rows[:, :, None] / (1 + np.exp(np.einsum("ni,nj->nij", -rows, rows)))
        return lambda matrix: np.einsum("nij,ij->nj", scaled, matrix), lambda e: np.einsum("n,nij->ij", e, scaled)
    squares, right = rows * rows, np.ones((len(SERIES), *rows.shape))
    right[1] = rows
    for term in range(2, len(SERIES)):
        np.multiply(right[term - 1], squares, out=right[term])
    left, flat = right * rows * SERIES[:, None, None], (-1, rows.shape[1])
    return (
        lambda matrix: np.einsum("tnj,tnj->nj", (left.reshape(flat) @ matrix).reshape(right.shape), right),
        lambda e: (left * e[:, None]).reshape(flat).T @ right.reshape(flat),
    )


def numpy_adalinucb(shape, window=15, learning_rate=0.03):
    items, stream, width, turns = item_vectors(shape), events(shape), shape.features, itertools.count(1)
    inverse, weights, moments = np.eye(width) / RIDGE, np.ones((width, width)), np.zeros(width)
    shown, earned, is_small = np.zeros((window, width)), np.zeros(window), width > 8 and np.abs(items).max() <= 1

    def step():
        passed = gated(items, is_small)[0](weights * inverse)
        x = items[(passed @ moments + ALPHA * np.sqrt(np.maximum(row_dots(passed, items), 0))).argmax()]
        turn, reward, gain = next(turns), next(stream)[1], inverse @ x
        rank_one(inverse, gain, 1 + gain @ x)
        moments[:] += reward * x
        shown[turn % window], earned[turn % window] = x, reward
        through, slopes_of = gated(shown, is_small)
        slopes = slopes_of((through(weights * inverse) @ moments).clip(0, 1) - earned)
        slopes *= inverse
        slopes *= moments * (learning_rate / min(turn, window))
        np.subtract(weights, slopes, out=weights)

    return step
