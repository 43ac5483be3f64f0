"""Turn one packed context or item into keys and values. Every interface reads features through this."""

from collections.abc import Iterable

import numpy as np

from armwise.compiled.arrays import Bytes, Floats, Ints, Ints2
from armwise.compiled.calls import call_python, floats_at, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import find
from armwise.features.keys import (
    ELEMENT,
    EMPTY_HASH,
    ITEM,
    NUMBER,
    TAG,
    element_key,
    feature_key,
    hash_byte,
    hash_of,
    hash_text,
    id_key,
)
from armwise.features.names import Names, known_length, remember, waive_length
from armwise.features.wire import BOOLEAN, INTEGER, LIST, MAP, NOTHING, REAL, SPARSE, TEXT, VECTOR, token

MAX_DEPTH = 32
LARGEST_NUMBER = 1e30
IN_CONTEXT = "context:"  # before a name in `categorical`, it spares the items' feature of that name
_ROOM_FOR_DIGITS = 24
_DOT, _EQUALS, _OPEN, _CLOSE, _MINUS, _ZERO = b".=[]-0"
NOT_FINITE, _TOO_DEEP, _BAD_VALUE, _BAD_NAME, _MIXED, CHANGED_LENGTH, _FRACTION, _BAD_ID, _BARE = range(9)
_COMPLAINTS = (
    "{where} is NaN, infinite or beyond ±1e30: give a finite number, or None if it is missing",
    f"{{where}} is nested more than {MAX_DEPTH} levels deep",
    "{where} is not a string, number, boolean, list or dict: turn times and bytes into one of those",
    "{where} has a key that is neither a string nor an integer",
    "{where} must list only strings, only numbers or only dicts",
    "{where} has {found} numbers, but had {expected} before: keep a vector's length, "
    "give one of another length a new name, or name it in categorical= if it lists ids",
    "{where} is categorical, so it takes strings or whole numbers",
    "ids of actions and users must be strings or integers",
    "{where} must be a dict, a vector or a list, not a single value",
)


class Features(State):
    """A growing list of feature keys and their values. A key may repeat; its values then add up."""

    keys: Ints
    values: Floats
    count: int


class VectorKeys(State):
    """The keys of the vector last read, since the next one is nearly always of the same field."""

    keys: Ints
    count: int
    field: int
    are_named: bool  # for good: no roll-back will take their names


class Encoder(State):
    names: Names
    categorical: Ints  # hashes of the fields whose numbers are categories
    categorical_in_context: Ints
    takes_any_length: bool  # for decisions that were made already: a vector of a second length is no longer refused
    naming: bool  # whether new features' names are recorded
    side: int
    path: Bytes  # the name being read; messages quote its first `path_length` bytes
    path_length: int
    found: int
    expected: int
    frames: Ints2  # per open dict or list: values left, path length, path hash, whether a dict
    listed_tags: Ints
    vector: VectorKeys
    scratch = (
        *("categorical", "categorical_in_context", "takes_any_length", "naming", "side", "path", "path_length"),
        *("found", "expected", "frames", "listed_tags", "vector"),
    )

    def __init__(self, categorical: Iterable[str] = ()) -> None:
        super().__init__(names=Names(), vector=VectorKeys(), path=np.zeros(256), frames=np.zeros((MAX_DEPTH, 4)))
        self.categorical_names: list[str] = []
        self.left_out: list[str] = []  # columns that logs had, and that must not be learned from later ones
        self.add_categorical([categorical] if isinstance(categorical, str) else categorical)

    def add_categorical(self, names: Iterable[str]) -> None:
        self.categorical_names = list(dict.fromkeys([*self.categorical_names, *map(str, names)]))
        self.categorical, self.categorical_in_context = (
            np.array([hash_of(name.encode()) for name in side], np.int64)
            for side in (self.categorical_names, in_context(self.categorical_names))
        )

    def refuse(self, complaint: int) -> None:
        name = self.path[: min(self.path_length, 200)].tobytes().decode(errors="ignore")
        whole, part = ("an item", "item") if self.side == ITEM else ("the context", "context")
        where = f"the {part} feature {name!r}" if name else whole
        raise ValueError(_COMPLAINTS[complaint].format(where=where, found=self.found, expected=self.expected))


def in_context(categorical: Iterable[str]) -> list[str]:
    """The context's features among names that may have `IN_CONTEXT` before them."""
    return [name.removeprefix(IN_CONTEXT) for name in categorical]


@inline
def append(features: Features, key: int, value: float) -> None:
    reserve(features, "keys", features.count + 1)
    reserve(features, "values", features.count + 1)
    features.keys[features.count] = key
    features.values[features.count] = value
    features.count += 1


@kernel
def write_digits(path: Bytes, at: int, number: int, negative: bool) -> int:
    """Spell an integer into a buffer; returns where it ends."""
    if negative:
        path[at] = _MINUS
        at += 1
    left, ten = np.uint64(-number if negative else number), np.uint64(10)
    stop, rest = at + 1, left // ten
    while rest > 0:
        stop, rest = stop + 1, rest // ten
    for place in range(stop - 1, at - 1, -1):
        path[place] = _ZERO + np.int64(left % ten)
        left //= ten
    return stop


@kernel
def _extend_path(encoder: Encoder, length: int, mark: int, data: Bytes, start: int, stop: int) -> int:
    """Append a mark (unless 0) and some text to the path; returns its new length."""
    reserve(encoder, "path", length + stop - start + 2 * _ROOM_FOR_DIGITS)
    path = encoder.path
    if mark != 0:
        path[length] = mark
        length += 1
    for offset in range(stop - start):
        path[length + offset] = data[start + offset]
    return length + stop - start


@kernel
def read_id(encoder: Encoder, data: Bytes, at: int) -> tuple[int, int]:
    """The key of the id at `at`, and where the next value starts."""
    kind, number, real, at = token(data, at)
    if kind == TEXT:
        return id_key(hash_text(EMPTY_HASH, data, at, at + number)), at + number
    if kind != INTEGER:
        call_python(encoder, "refuse", _BAD_ID)
    return id_key(hash_text(EMPTY_HASH, encoder.path, 0, write_digits(encoder.path, 0, number, real < 0))), at


@inline
def _is_categorical(encoder: Encoder, field: int) -> bool:
    found = False
    for listed in encoder.categorical if encoder.side == ITEM else encoder.categorical_in_context:
        found |= listed == field
    return found


@inline
def _needs_name(encoder: Encoder, key: int) -> bool:
    return encoder.naming and find(encoder.names.table, key) < 0


@inline
def _require_finite(encoder: Encoder, value: float) -> None:
    if not abs(value) <= LARGEST_NUMBER:
        call_python(encoder, "refuse", NOT_FINITE)


@kernel
def _read_tag(encoder: Encoder, data: Bytes, at: int, field: int) -> tuple[int, int]:
    """The key of `path=value`, and where the next value starts."""
    kind, number, real, at = token(data, at)
    length = encoder.path_length
    if kind == TEXT:
        key = feature_key(field, hash_text(hash_byte(field, _EQUALS), data, at, at + number), TAG | encoder.side)
        if _needs_name(encoder, key):
            length = _extend_path(encoder, length, _EQUALS, data, at, at + number)
            remember(encoder.names, key, encoder.path, 0, length)
        return key, at + number
    if kind == REAL:
        _require_finite(encoder, real)
        number = int(real)
        if number != real:
            call_python(encoder, "refuse", _FRACTION)
    elif kind != INTEGER and kind != BOOLEAN:
        call_python(encoder, "refuse", _MIXED)
    encoder.path[length] = _EQUALS
    stop = write_digits(encoder.path, length + 1, number, real < 0)
    key = feature_key(field, hash_text(field, encoder.path, length, stop), TAG | encoder.side)
    if _needs_name(encoder, key):
        remember(encoder.names, key, encoder.path, 0, stop)
    return key, at


@kernel
def _read_tags(encoder: Encoder, data: Bytes, at: int, count: int, field: int, out: Features) -> int:
    size, categorical = 8, _is_categorical(encoder, field)
    while size < 2 * count:
        size *= 2
    reserve(encoder, "listed_tags", size)
    listed = encoder.listed_tags
    for bucket in range(size):
        listed[bucket] = 0
    for _ in range(count):
        kind = token(data, at)[0]
        if kind == NOTHING:
            at += 1
            continue
        if kind != TEXT and not categorical:
            call_python(encoder, "refuse", _MIXED)
        key, at = _read_tag(encoder, data, at, field)
        bucket = (key >> 3) & (size - 1)
        while listed[bucket] != 0 and listed[bucket] != key:
            bucket = (bucket + 1) & (size - 1)
        if listed[bucket] == 0:
            listed[bucket] = key
            append(out, key, 1.0)
    return at


@kernel
def _name_element(encoder: Encoder, key: int, index: int) -> None:
    path = encoder.path
    path[encoder.path_length] = _OPEN
    stop = write_digits(path, encoder.path_length + 1, index, False)
    path[stop] = _CLOSE
    remember(encoder.names, key, path, 0, stop + 1)


@kernel
def _add_element(encoder: Encoder, field: int, index: int, kind: int, value: float, out: Features) -> None:
    _require_finite(encoder, value)
    key = element_key(field, index, kind | encoder.side)
    if _needs_name(encoder, key):
        _name_element(encoder, key, index)
    append(out, key, value)


@kernel
def require_length(encoder: Encoder, field: int, length: int) -> None:
    encoder.found, encoder.expected = length, known_length(encoder.names, field ^ encoder.side, length)
    if encoder.found != encoder.expected:
        if not encoder.takes_any_length:
            call_python(encoder, "refuse", CHANGED_LENGTH)
        waive_length(encoder.names, field ^ encoder.side)


@kernel
def _key_vector(encoder: Encoder, field: int, length: int) -> None:
    vector, names, flags = encoder.vector, encoder.names, ELEMENT | encoder.side
    if vector.field != field ^ encoder.side or vector.count != length:
        reserve(vector, "keys", length)
        keys = vector.keys
        for index in range(length):
            keys[index] = element_key(field, index, flags)
        vector.field, vector.count, vector.are_named = field ^ encoder.side, length, False
    if encoder.naming and not vector.are_named:
        are_named = True
        for index in range(length):
            row = find(names.table, vector.keys[index])
            are_named &= 0 <= row < names.kept_rows
            if row < 0:
                _name_element(encoder, vector.keys[index], index)
        vector.are_named = are_named


@inline
def read_vector(encoder: Encoder, values: Floats, field: int, out: Features) -> None:
    require_length(encoder, field, len(values))
    start, stop = out.count, out.count + len(values)
    reserve(out, "keys", stop)
    reserve(out, "values", stop)
    keys, copies, faults = out.keys[start:stop], out.values[start:stop], 0
    for index in range(len(values)):
        copies[index] = values[index]
        faults += not abs(values[index]) <= LARGEST_NUMBER
    if faults:
        call_python(encoder, "refuse", NOT_FINITE)
    _key_vector(encoder, field, len(values))
    known = encoder.vector.keys
    for index in range(len(values)):
        keys[index] = known[index]
    out.count = stop


@kernel
def _read_list(encoder: Encoder, data: Bytes, at: int, count: int, field: int, out: Features) -> int:
    blanks = 0
    while blanks < count and token(data, at + blanks)[0] == NOTHING:
        blanks += 1
    if blanks == count:
        return at + count
    if token(data, at + blanks)[0] == TEXT or _is_categorical(encoder, field):
        return _read_tags(encoder, data, at, count, field, out)
    for index in range(count):
        kind, _, real, at = token(data, at)
        if kind > REAL:
            call_python(encoder, "refuse", _MIXED)
        if kind != NOTHING:
            _add_element(encoder, field, index, ELEMENT, real, out)
    require_length(encoder, field, count)
    return at


@kernel
def read_features(encoder: Encoder, data: Bytes, at: int, side: int, out: Features) -> int:
    """Append the features of the value at `at`; returns where the next value starts."""
    frames, depth, field = encoder.frames, 0, EMPTY_HASH
    encoder.side, encoder.path_length = side, 0
    while True:
        start = at
        kind, number, real, at = token(data, at)
        if kind == MAP or (kind == LIST and number > 0 and token(data, at)[0] == MAP):
            if depth == MAX_DEPTH:
                call_python(encoder, "refuse", _TOO_DEEP)
            frames[depth, 0], frames[depth, 1], frames[depth, 2] = number, encoder.path_length, field
            frames[depth, 3] = kind == MAP
            depth += 1
        elif kind == LIST:
            at = _read_list(encoder, data, at, number, field, out)
        elif kind in (VECTOR, SPARSE):
            values = floats_at(data, at, number // 8)
            at += number
            if kind == SPARSE:
                require_length(encoder, field, int(values[0]))
                entries = len(values) // 2
                for entry in range(1, entries + 1):
                    _add_element(encoder, field, int(values[entry]), TAG, values[entries + entry], out)
            elif number > 0:
                read_vector(encoder, values, field, out)
        elif kind > TEXT:
            call_python(encoder, "refuse", _BAD_VALUE)
        elif kind != NOTHING:
            if depth == 0:
                call_python(encoder, "refuse", _BARE)
            if kind == TEXT or _is_categorical(encoder, field):
                key, at = _read_tag(encoder, data, start, field)
                real = 1.0
            else:
                _require_finite(encoder, real)
                key = feature_key(field, field, NUMBER | side)
                if _needs_name(encoder, key):
                    remember(encoder.names, key, encoder.path, 0, encoder.path_length)
            append(out, key, real)

        while depth > 0 and frames[depth - 1, 0] == 0:
            depth -= 1
        if depth == 0:
            return at
        frames[depth - 1, 0] -= 1
        length, field = frames[depth - 1, 1], frames[depth - 1, 2]
        encoder.path_length = length
        kind, number, real, start = token(data, at)
        if not frames[depth - 1, 3]:
            if kind != MAP and kind != NOTHING:
                call_python(encoder, "refuse", _MIXED)
            continue
        if kind != TEXT and kind != INTEGER:
            call_python(encoder, "refuse", _BAD_NAME)
        at = start + number if kind == TEXT else start
        stop = _extend_path(encoder, length, _DOT if length else 0, data, start, at)
        if kind == INTEGER:
            stop = write_digits(encoder.path, stop, number, real < 0)
        encoder.path_length, field = stop, hash_text(field, encoder.path, length, stop)
