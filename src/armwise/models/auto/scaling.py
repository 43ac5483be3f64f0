"""Put raw features on one scale, from what has been learned so far."""

import math

import numpy as np

from armwise.compiled.arrays import Floats2, Ints
from armwise.compiled.calls import reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import Table, add, find, find_again, row_of
from armwise.features.encoder import Features, append
from armwise.features.keys import ELEMENT, KIND_BITS, TAG, pair_key

CLIP = 5.0
MAX_NUMBERS = 1_000_000  # further numeric features are used as they come, clipped
BINNED_NUMBERS = 64
BIN_SAMPLES = 63
BIN_WIDTHS = (32, 8)  # in half-ranks among the samples: 4 coarse bins and 16 fine ones
_SETTLED = 32  # values after which a feature's being sparse is no longer reconsidered
_REFRESH = 8  # and after which its scale is renewed only this often
_LEEWAY = 4.0
_COUNT, _MEAN, _SQUARES, _FIRST, _SPARSE, _SHIFT, _SCALE = range(7)


class Scaler(State):
    """Categories, and numbers that have only been 0 or 1, are left alone. Other numbers are standardised;
    those that most events lack are scaled but not centred, since for them absent means 0. The elements of a
    vector keep their relative sizes within a factor of two, since an embedding's large ones matter more.
    """

    numbers: Table
    moments: Floats2
    samples: Floats2  # by number: its first values, sorted, which are the edges of its bins
    events: int
    elements: int
    log_variance: float  # the running mean over vectors' elements
    energy: float  # the running mean of a scaled vector's squared length
    numeric_energy: float  # the same, for the part that comes from standardised numbers
    shrink: float  # brings scaled vectors to about unit length
    last_rows: Ints  # by place in the last event
    scratch = ("last_rows",)

    def __init__(self) -> None:
        super().__init__(numbers=Table(), moments=np.zeros((0, 7)), samples=np.zeros((0, BIN_SAMPLES)), shrink=1.0)

    def spans(self, keys: list[int]) -> dict[int, tuple[float, float]]:
        """One standard deviation either side of the mean, for the keys that are numbers here."""
        rows = {key: row for key in keys if (row := row_of(self.numbers, key)) >= 0}
        moments = self.moments[list(rows.values())]
        means, deviations = moments[:, _MEAN], np.sqrt(moments[:, _SQUARES] / moments[:, _COUNT])
        lows = np.where(moments[:, _SPARSE], 0, means - deviations)
        return dict(zip(rows, zip(lows.tolist(), (means + deviations).tolist(), strict=True), strict=True))


@inline
def _row_of(scaler: Scaler, key: int) -> int:
    return -1 if key & KIND_BITS == TAG else find(scaler.numbers, key)


@inline
def _row_at(scaler: Scaler, key: int, place: int) -> int:
    if key & KIND_BITS == TAG:
        return -1
    scaler.last_rows[place] = row = find_again(scaler.numbers, key, scaler.last_rows[place])
    return row


@inline
def _shift_and_scale(moments: Floats2, row: int) -> tuple[float, float]:
    return (moments[row, _SHIFT], moments[row, _SCALE]) if row >= 0 else (0.0, 1.0)


@inline
def shift_and_scale(scaler: Scaler, key: int) -> tuple[float, float]:
    return _shift_and_scale(scaler.moments, _row_of(scaler, key))


@inline
def _clipped(moments: Floats2, row: int, value: float) -> float:
    shift, scale = _shift_and_scale(moments, row)
    return min(max((value - shift) * scale, -CLIP), CLIP)


@inline
def scaled(scaler: Scaler, key: int, value: float) -> float:
    return _clipped(scaler.moments, _row_of(scaler, key), value) * scaler.shrink


@inline
def _count_number(scaler: Scaler, row: int, value: float) -> None:
    moments = scaler.moments[row]
    count, step = moments[_COUNT] + 1.0, value - moments[_MEAN]
    if row < BINNED_NUMBERS and count <= BIN_SAMPLES:
        reserve(scaler, "samples", row + 1)
        samples, at = scaler.samples[row], int(count) - 1
        while at > 0 and samples[at - 1] > value:
            samples[at] = samples[at - 1]
            at -= 1
        samples[at] = value
    moments[_COUNT] = count
    moments[_MEAN] += step / count
    moments[_SQUARES] += step * (value - moments[_MEAN])
    if count <= _SETTLED:
        moments[_SPARSE] = 2.0 * count < scaler.events - moments[_FIRST] + 1.0
    if count > _SETTLED and int(count) % _REFRESH != 0:
        return
    variance = moments[_SQUARES] / count + (moments[_MEAN] ** 2 if moments[_SPARSE] else 0.0)
    moments[_SHIFT], moments[_SCALE] = 0.0 if moments[_SPARSE] else moments[_MEAN], 0.0
    if variance > 1e-200:
        if scaler.numbers.keys[row] & KIND_BITS == ELEMENT:
            scaler.elements += 1
            scaler.log_variance += (math.log(variance) - scaler.log_variance) / min(scaler.elements, 1000)
            variance = min(max(math.exp(scaler.log_variance), variance / _LEEWAY), variance * _LEEWAY)
        moments[_SCALE] = 1.0 / math.sqrt(variance)


@kernel
def count_features(scaler: Scaler, features: Features) -> None:
    """Move the scales by one event's features."""
    scaler.events += 1
    reserve(scaler, "last_rows", features.count)
    keys, values, energy, numeric = features.keys, features.values, 0.0, 0.0
    for entry in range(features.count):
        key, value = keys[entry], values[entry]
        row = _row_at(scaler, key, entry)
        if row < 0 and value != 0.0 and value != 1.0 and key & KIND_BITS != TAG and scaler.numbers.rows < MAX_NUMBERS:
            reserve(scaler, "moments", scaler.numbers.rows + 1)
            row = add(scaler.numbers, key)
            scaler.moments[row, _FIRST] = scaler.events
        if row >= 0:
            _count_number(scaler, row, value)
            energy += 1.0
            numeric += 1.0
        else:
            energy += min(value * value, CLIP * CLIP)
    rate = 1.0 / min(scaler.events, 20_000)
    scaler.energy += rate * (energy - scaler.energy)
    scaler.numeric_energy += rate * (numeric - scaler.numeric_energy)
    scaler.shrink = 1.0 / math.sqrt(max(scaler.energy, 1.0))


@kernel
def standardise(scaler: Scaler, features: Features, first_place: int) -> None:
    """Scale an event's features from some place on, in place and without shrinking: indicators stay at 1."""
    reserve(scaler, "last_rows", first_place + features.count)
    keys, values, moments = features.keys, features.values, scaler.moments
    for entry in range(features.count):
        values[entry] = _clipped(moments, _row_at(scaler, keys[entry], first_place + entry), values[entry])


@kernel
def scale_features(scaler: Scaler, features: Features, out: Features) -> None:
    reserve(out, "keys", features.count)
    reserve(out, "values", features.count)
    reserve(scaler, "last_rows", features.count)
    keys, values, out_keys, out_values, count = features.keys, features.values, out.keys, out.values, 0
    moments, shrink = scaler.moments, scaler.shrink
    for entry in range(features.count):
        value = _clipped(moments, _row_at(scaler, keys[entry], entry), values[entry]) * shrink
        if value != 0.0:
            out_keys[count], out_values[count] = keys[entry], value
            count += 1
    out.count = count


@inline
def bin_key(key: int, width: int, number: int) -> int:
    return pair_key(key, 256 * width + number)


@kernel
def bin_features(scaler: Scaler, features: Features, out: Features) -> None:
    """Write the quantile bins that the numbers fall in, so that an effect need not be a straight line."""
    out.count = 0
    if not 0 < scaler.numbers.rows <= BINNED_NUMBERS:
        return
    value = 1.0 / math.sqrt(len(BIN_WIDTHS) * max(scaler.numeric_energy, 1.0))
    for entry in range(features.count):
        row = _row_of(scaler, features.keys[entry])
        if row >= 0 and scaler.moments[row, _COUNT] >= BIN_SAMPLES:
            samples, number, half_rank = scaler.samples[row], features.values[entry], 0
            for at in range(BIN_SAMPLES):
                half_rank += int(samples[at] < number) + int(samples[at] <= number)
            for width in BIN_WIDTHS:
                append(out, bin_key(features.keys[entry], width, half_rank // width), value)
