"""Find context columns that could not have been known before the action was chosen."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from armwise.features.encoder import LARGEST_NUMBER
from armwise.features.frames import factorised

REWARD = "gives the reward away"
ACTION = "describes the action that was shown (such features belong in --items)"
UNIQUE = "has a new value on nearly every row"
_CHANCE = math.log(1e-7)  # of seeing as much in an honest column
_NEARLY_ALL = 0.97
_SOME = 0.03
SAMPLE_ROWS = 5_000  # of rewarded events, and of others
_ENOUGH_OF_EACH = 100
_MOST_SCREENED_CHUNKS = 100
_COLUMNS_AT_ONCE = 128
_TAIL = 0.005
_CORRELATED = 0.98


def balanced_sample(frames: Iterable[pl.DataFrame], reward: str) -> pl.DataFrame:
    """Rows from a log's beginning, until there are enough with a reward and without."""
    parts: list[pl.DataFrame] = []
    for frame in itertools.islice(frames, _MOST_SCREENED_CHUNKS):
        # Every chunk gives both kinds, or a column that changes with time would seem to tell them apart.
        is_zero, most = frame[reward].to_numpy() == 0, SAMPLE_ROWS // (10 if parts else 1)
        parts += [frame[rows[:: len(rows) // most + 1]] for rows in map(np.flatnonzero, (is_zero, ~is_zero))]
        earned = _earners(np.concatenate([part[reward].to_numpy() for part in parts]))
        if min(earned.sum(), (~earned).sum()) >= _ENOUGH_OF_EACH:
            break
    return pl.concat(parts, how="diagonal_relaxed")


def suspects(columns: Sequence[pl.Series], rewards: np.ndarray, actions: np.ndarray) -> Iterator[pl.Series]:
    """The columns worth asking `suspicion` about, numbers as floats. Most numbers are cleared together, as a matrix."""
    for start in range(0, len(columns), _COLUMNS_AT_ONCE):
        numbers = {}
        for at, column in enumerate(run := columns[start : start + _COLUMNS_AT_ONCE]):
            if (dtype := type(column.dtype)).is_numeric() or dtype is pl.Boolean:
                numbers[at] = column if dtype is pl.Float64 else column.cast(pl.Float64)
        doubts = iter(_are_doubtful(list(numbers.values()), rewards, actions) if numbers else ())
        yield from (numbers.get(at, column) for at, column in enumerate(run) if at not in numbers or next(doubts))


def suspicion(column: pl.Series, rewards: np.ndarray, actions: np.ndarray) -> str | None:
    """What is wrong with a typed column, going by a sample of events, or None."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Null):
        return None
    distinct, codes = factorised(column)
    if len(distinct) < 2:
        return None
    if _tells_reward(column, codes, rewards):
        return REWARD
    present = len(column) - column.null_count()
    if column.dtype == pl.String and present >= 200 and len(distinct) > 0.9 * present:
        return UNIQUE
    by_action = np.zeros(actions.max() + 1, np.int64)
    by_action[actions] = codes
    repeats, agreement = len(codes) - len(np.unique(actions)), np.sum((np.bincount(codes) / len(codes)) ** 2)
    is_fixed_by_action = (by_action[actions] == codes).all()
    return ACTION if is_fixed_by_action and repeats >= 50 and repeats * math.log(agreement) < 2 * _CHANCE else None


def _are_doubtful(numbers: list[pl.Series], rewards: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """For each column, whether it has any of the signs that `suspicion` weighs, be it by chance."""
    cells, earned = pl.concat(numbers).to_numpy().reshape(len(numbers), -1), _earners(rewards)
    is_present = np.abs(cells) <= LARGEST_NUMBER
    doubts, values, labels = np.zeros(len(cells), bool), cells, cells
    if has_gaps := not is_present.all():
        doubts |= (~is_present).sum(axis=1) != [column.null_count() for column in numbers]
        values, labels = np.where(is_present, cells, 0.0), np.where(is_present, cells, np.inf)
    examples = np.zeros(actions.max() + 1, np.int64)
    examples[actions] = np.arange(len(actions))
    doubts |= (labels.take(examples[actions], axis=1) == labels).all(axis=1)
    if not earned.all():
        centred, surprise = values - values.mean(axis=1, keepdims=True), rewards - rewards.mean()
        perfect = np.sqrt(np.vecdot(centred, centred)) * np.linalg.norm(surprise)
        doubts |= np.abs(centred @ surprise) > (_CORRELATED - 0.01) * perfect  # with room for rounding
        ordered = np.sort(values.compress(~earned, axis=1))
        # Only a value that nearly all unrewarded events share can tell, and such a value is their middle one.
        usual = (np.sort(labels.compress(~earned, axis=1)) if has_gaps else ordered)[:, [ordered.shape[1] // 2]]
        for marks in (*(is_present, ~is_present) * has_gaps, labels != usual, *_beyond(values, ordered)):
            doubts |= _is_lopsided(marks, earned)
    return doubts


def _beyond(values: np.ndarray, ordered: np.ndarray) -> list[np.ndarray]:
    """Which values lie below nearly all of some sorted ones, and which above."""
    outliers = int(_TAIL * ordered.shape[-1])
    return [values < ordered[..., [outliers]], values > ordered[..., [-1 - outliers]]]


def _earners(rewards: np.ndarray) -> np.ndarray:
    """The events that did better than usual."""
    middle = np.median(rewards)
    return np.asarray(rewards > middle if middle < rewards.max() else rewards == middle)


def _tells_reward(column: pl.Series, codes: np.ndarray, rewards: np.ndarray) -> bool:
    earned = _earners(rewards)
    if earned.all():
        return False
    is_present = column.is_not_null().to_numpy()
    marks = [is_present, ~is_present, codes != np.bincount(codes[~earned]).argmax()]
    if column.dtype == pl.String:
        # Categories picked for their rewards must prove themselves on other rows.
        sizes, hits = (np.bincount(codes[::2], weights, codes.max() + 1) for weights in (None, earned[::2]))
        is_lucky = (sizes >= 3) & (hits >= _NEARLY_ALL * sizes)
        if _gives_away(is_lucky[codes[1::2]], earned[1::2]):
            return True
    else:
        values = column.fill_null(0.0).to_numpy()
        if len(values) >= 30 and values.std() > 0 and abs(np.corrcoef(values, rewards)[0, 1]) > _CORRELATED:
            return True
        marks += _beyond(values, np.sort(values[~earned]))
    return any(_gives_away(mark, earned) for mark in marks)


def _is_lopsided(marks: np.ndarray, earned: np.ndarray) -> np.ndarray:
    """Whether each mark is on nearly all rewarded events and hardly any others, or on rewarded events alone."""
    hits, misses = (np.bitwise_count(np.packbits(marks & side, axis=-1)).sum(axis=-1) for side in (earned, ~earned))
    rewarded = earned.sum()
    is_copy = (hits >= 0.9 * rewarded) & (misses <= 0.02 * (len(earned) - rewarded))
    is_sequel = (hits >= _SOME * rewarded) & (misses == 0)
    return np.asarray(is_copy | is_sequel)


def _gives_away(mark: np.ndarray, earned: np.ndarray) -> bool:
    """Whether a mark is lopsided beyond chance."""
    hits, misses = int(np.sum(mark & earned)), int(np.sum(mark & ~earned))
    rewarded, others = int(np.sum(earned)), int(np.sum(~earned))
    chance = _log_choose(rewarded, hits) + _log_choose(others, misses) - _log_choose(len(mark), hits + misses)
    return bool(chance < _CHANCE and _is_lopsided(mark, earned))


def _log_choose(count: int, taken: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(taken + 1) - math.lgamma(count - taken + 1)
