"""Thompson sampling over independent posteriors, with the true chance that each candidate wins."""

import math

import numpy as np

from armwise.compiled.arrays import Floats, Floats2, Ints
from armwise.compiled.calls import call_c
from armwise.compiled.dice import Dice, beta, normal, scramble, uniform
from armwise.compiled.kernel import address_of, allocating_kernel, inline, kernel
from armwise.explorers.base import Explorer, favour_best
from armwise.explorers.distributions import (
    SMALLEST,
    TAIL,
    normal_deviate,
    normal_log_cdf,
    rough_cdf,
    scipy_address,
    tail_bound,
)

_DRAWN_IN_FULL = 64  # candidates; the best of these is seldom beaten
_SELDOM = 0.1
_STEP = 1 / 48  # the most probability that one slice of the integral may hold
_DEEPEST_SPLIT = 48
_NEARLY_NORMAL = 25.0  # clicks and misses; SciPy's exact CDF takes ever longer as they grow
_LEAST_CHANCE = 1e-12
_CENTER, _SPREAD, _SIZE = range(3)  # of a group of candidates with one posterior
_NODES = np.linspace(3.75, -3.75, 24)  # a candidate's own draw, in deviations, from the luckiest down
_MASSES = np.exp(-0.5 * _NODES**2) / np.exp(-0.5 * _NODES**2).sum()


class Thompson(Explorer):
    scale: float
    beta_cdf_at: int
    beta_quantile_at: int

    @classmethod
    def gaussian(cls, scale: float = 1.0) -> "Thompson":
        """Scores are normal: the centre, give or take `scale` spreads."""
        return cls(_weigh, _sample, scale=scale, estimate_at=address_of(_estimate) if scale > 1e-9 else 0)

    @classmethod
    def beta(cls) -> "Thompson":
        """Scores are beta: the centre is the mean, the spread the sum of both shapes."""
        return cls(_weigh, _sample, beta_cdf_at=scipy_address("betainc"), beta_quantile_at=scipy_address("betaincinv"))


@kernel
def _score_in_tail(explorer: Thompson, mean: float, width: float, bar: float, luck: float, dice: Dice) -> float:
    """The score of a candidate that drew the uniform `luck`, where 0 is luckiest; −∞ if it is not above `bar`."""
    if explorer.beta_cdf_at:
        # Mirrored, so that the upper tail keeps its precision.
        misses, clicks = (1.0 - mean) * width, mean * width
        if luck >= call_c(explorer.beta_cdf_at, (misses, clicks, 1.0 - bar, 0)):
            return -math.inf
        return 1.0 - call_c(explorer.beta_quantile_at, (misses, clicks, luck, 0))
    # A Rayleigh draw has the density z·exp(−z²/2); thinning it by z·√(2π) leaves the normal's.
    z = math.sqrt(-2.0 * math.log(luck))
    return mean + width * z if uniform(dice) * z * math.sqrt(2.0 * math.pi) < 1.0 else -math.inf


@kernel
def _sample(explorer: Thompson, center: Floats, spread: Floats, dice: Dice, merits: Floats) -> int:
    """In a large pool, one uniform draw shows of most candidates that they lose, and their scores are never made."""
    is_beta, scale = explorer.beta_cdf_at != 0, 1.0 if explorer.beta_cdf_at else explorer.scale
    best, winner, ties = -math.inf, 0, 0
    for candidate in range(len(center)):
        mean, width = center[candidate], scale * spread[candidate]
        merits[candidate] = mean
        bound = tail_bound(is_beta, mean, width, best) if candidate >= _DRAWN_IN_FULL else 1.0
        if bound < _SELDOM:
            luck = 1.0 - uniform(dice)
            if luck > bound:
                continue
            score = _score_in_tail(explorer, mean, width, best, luck, dice)
        elif is_beta:
            score = beta(dice, mean * width, (1.0 - mean) * width)
        else:
            score = mean + width * normal(dice)
        if score > best:
            best, winner, ties = score, candidate, 1
        elif score == best:
            ties += 1
            if uniform(dice) * ties < 1.0:
                winner = candidate
    return winner


@kernel
def _estimate(explorer: Thompson, center: Floats, spread: Floats, candidate: int, scratch: Floats) -> float:
    """Average, over a grid of the candidate's own draws, the chance that all others fall below."""
    for other in range(len(center)):
        scratch[other] = 1.0 / max(explorer.scale * spread[other], 1e-150)
    # The candidate's own factor is then one half throughout.
    scratch[candidate], chance = 0.0, 0.0
    for node in range(len(_NODES)):
        score, ahead = center[candidate] + _NODES[node] * explorer.scale * spread[candidate], 2.0
        for other in range(len(center)):
            ahead *= rough_cdf((score - center[other]) * scratch[other])
        chance += _MASSES[node] * ahead
        if ahead < 1e-4:
            break
    return chance


@inline
def _deviation(explorer: Thompson, center: float, spread: float) -> float:
    if explorer.beta_cdf_at:
        return math.sqrt(center * (1.0 - center) / (spread + 1.0))
    return explorer.scale * spread


@kernel
def _log_cdfs(explorer: Thompson, groups: Floats2, score: float, out: Floats) -> float:
    """Write each group's log chance of falling below a score; returns the chance that all do."""
    total = 0.0
    for group in range(len(groups)):
        mean, width = groups[group, _CENTER], groups[group, _SPREAD]
        clicks, misses = mean * width, (1.0 - mean) * width
        if not explorer.beta_cdf_at:
            each = normal_log_cdf((score - mean) / max(explorer.scale * width, SMALLEST))
        elif min(clicks, misses) >= _NEARLY_NORMAL and 0.0 < score < 1.0:
            each = normal_log_cdf(normal_deviate(clicks, misses, score))
        else:
            below = call_c(explorer.beta_cdf_at, (clicks, misses, min(max(score, 0.0), 1.0), 0))
            each = 0.0 if below == 1.0 else math.log(max(below, SMALLEST))
        out[group] = each * groups[group, _SIZE]
        total += out[group]
    return math.exp(total)


@inline
def _bits(number: float) -> int:
    return int(np.float64(number).view(np.int64))


@allocating_kernel
def _group(center: Floats, spread: Floats, groups: Floats2, group_of: Ints) -> int:
    """Gather equal posteriors, which most of a large pool's are. Returns how many groups there are."""
    size, count = 8, 0
    while size < 2 * len(center):
        size *= 2
    buckets = np.full(size, -1)
    for candidate in range(len(center)):
        mean, width = center[candidate], spread[candidate]
        at = scramble(scramble(_bits(mean)) ^ _bits(width)) & (size - 1)
        while buckets[at] >= 0 and (groups[buckets[at], _CENTER] != mean or groups[buckets[at], _SPREAD] != width):
            at = (at + 1) & (size - 1)
        if buckets[at] < 0:
            buckets[at], groups[count, _CENTER], groups[count, _SPREAD], groups[count, _SIZE] = count, mean, width, 0.0
            count += 1
        group_of[candidate] = buckets[at]
        groups[buckets[at], _SIZE] += 1.0
    return count


@allocating_kernel
def _weigh(explorer: Thompson, center: Floats, spread: Floats, turn: int, merits: Floats, chances: Floats) -> None:
    """Slice the distribution of the winning score, and share each slice by the rise in each log CDF."""
    count, low, high, widest = len(center), -math.inf, -math.inf, 0.0
    for candidate in range(count):
        merits[candidate] = center[candidate]
        reach = TAIL * _deviation(explorer, center[candidate], spread[candidate])
        low, high = max(low, center[candidate] - reach), max(high, center[candidate] + 2.0 * reach)
        widest = max(widest, reach)
    if not high > low + 1e-13 * abs(low):
        favour_best(merits, chances)
        return
    low -= 1e-9 * widest
    groups, group_of = np.empty((count, 3)), np.empty(count, np.int64)
    groups = groups[: _group(center, spread, groups, group_of)]
    logs = np.empty((_DEEPEST_SPLIT + 1, len(groups)))
    scores, masses = np.empty(_DEEPEST_SPLIT), np.empty(_DEEPEST_SPLIT)
    left, wins = logs[_DEEPEST_SPLIT], np.zeros(len(groups))
    mass = _log_cdfs(explorer, groups, low, left)
    depth, scores[0], masses[0] = 0, high, _log_cdfs(explorer, groups, high, logs[0])
    while depth >= 0:
        gain = masses[depth] - mass
        # Slices shrink towards both tails, where candidates' shares change fastest.
        allowed = min(_STEP, max(0.5 * min(masses[depth], 1.0 - mass), 1e-5))
        if gain > allowed and depth + 1 < _DEEPEST_SPLIT:
            depth += 1
            scores[depth] = 0.5 * (low + scores[depth - 1])
            masses[depth] = _log_cdfs(explorer, groups, scores[depth], logs[depth])
            continue
        rise = 0.0
        for group in range(len(groups)):
            rise += logs[depth, group] - left[group]
        for group in range(len(groups)):
            if rise > 0.0:
                wins[group] += gain * (logs[depth, group] - left[group]) / rise
            left[group] = logs[depth, group]
        low, mass, depth = scores[depth], masses[depth], depth - 1
    total = 0.0
    for candidate in range(count):
        chances[candidate] = max(wins[group_of[candidate]] / groups[group_of[candidate], _SIZE], _LEAST_CHANCE)
        total += chances[candidate]
    for candidate in range(count):
        chances[candidate] /= total
