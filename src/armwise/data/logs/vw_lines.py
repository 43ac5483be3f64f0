"""Parse Vowpal Wabbit's text to the keys that the same features get as dicts.

`|shop open size:2.5 city=Oslo :7` is `{"shop": ["open"], "shop.size": 2.5, "shop.city": "Oslo"}`, and `:7` is the
first number of the vector `shop`.
"""

from collections.abc import Iterable

import numpy as np

from armwise.compiled.arrays import Bytes, Floats, Ints, Ints2
from armwise.compiled.calls import as_array, call_python, reserve
from armwise.compiled.kernel import inline, kernel
from armwise.compiled.state import State
from armwise.compiled.table import find
from armwise.data.logs.decimals import read_decimal
from armwise.data.text_files import Block, count_lines
from armwise.features.encoder import LARGEST_NUMBER, Encoder, Features, append, write_digits
from armwise.features.items import Items, close_item
from armwise.features.keys import (
    CONTEXT,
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
from armwise.features.names import MAX_NAMES, Names, remember

LINE, ACTION, CONTEXT_START, CONTEXT_STOP, POOL_START, POOL_STOP = range(6)
_TAB, _NEWLINE, _SPACE, _BAR, _COLON, _EQUALS, _QUOTE, _DOT = b"\t\n |:='."
_OPEN, _CLOSE = b"[]"
_SHARED, _NAN, _INF = (np.frombuffer(word, np.uint8) for word in (b"shared", b"nan", b"inf"))
_BAD_LABEL, _BAD_CHANCE, _BAD_NUMBER, _TWO_LABELS, _NO_BAR, _LATE_SHARED, _TWICE = range(7)
_COMPLAINTS = (
    "is not a label of the form action:cost:probability",
    "does not end in a probability above 0 and at most 1",
    "does not end in a finite number within ±1e30",
    "is a second label, but an event can show only one action",
    "is followed by no |, so the line has no features",
    "must be an event's first line: put a blank line before it",
    "lists an action twice",
)


class Lines(State):
    """The labelled events of a block. With `is_adf`, an event is a paragraph, and its lines' features are items."""

    is_adf: bool
    size: int
    events: Ints2  # LINE, ACTION (with is_adf, its position), and the spans of its context and its pool
    costs: Floats
    chances: Floats  # NaN where a label has none
    context: Features
    items: Items
    listed: Ints  # without is_adf: the actions that labels list; with it: each item's position
    pooled: int
    unlabelled: int
    first_unlabelled: int
    names: Names
    categorical: Ints
    ignored: Ints
    path: Bytes
    line: int
    action: int  # of the open event; -1 until it has a label
    cost: float
    chance: float
    label_line: int
    faulty_at: int

    def __init__(self, block: Block, file: str, is_adf: bool, encoder: Encoder, ignored: Iterable[str]) -> None:
        super().__init__(is_adf=is_adf, context=Features(), items=Items(), action=-1)
        self.names, self.categorical, self.line = encoder.names, encoder.categorical_in_context, block.first_line
        self.ignored = np.array([hash_of(name.encode()) for name in ignored], np.int64)
        # A feature takes two bytes at least, and pages that stay untouched cost nothing.
        self.context.keys, self.context.values = (np.empty(len(block.text) // 2, kind) for kind in (np.int64, float))
        count = count_lines(block.text) + 2
        self.events, self.listed = np.zeros((count, 6), np.int64), np.empty(count, np.int64)
        self.costs, self.chances = np.empty(count), np.empty(count)
        self._text, self._file = block.text, file
        _parse(self, block.text)

    def refuse(self, complaint: int) -> None:
        before = self._text[self._text.rfind(b"\n", 0, self.faulty_at) + 1 : self.faulty_at].decode(errors="ignore")
        word = self._text[self.faulty_at :].split(maxsplit=1)[0].decode(errors="ignore")
        raise ValueError(
            f"{self._file}, line {self.line}, column {len(before) + 1}: {word!r:.60} {_COMPLAINTS[complaint]}"
        )


@inline
def _refuse(lines: Lines, at: int, complaint: int) -> None:
    lines.faulty_at = at
    call_python(lines, "refuse", complaint)


@inline
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB)


@inline
def _ends_word(byte: int) -> bool:
    return _is_blank(byte) | (byte == _BAR) | (byte == _NEWLINE)


@inline
def _is_word(data: Bytes, at: int, word: Bytes) -> bool:
    """Whether a word stands here, in any letter case. The line's end stops the look before the text's end."""
    for offset in range(len(word)):
        if data[at + offset] | 32 != word[offset]:
            return False
    return _ends_word(data[at + len(word)])


@inline
def _holds(hashes: Ints, wanted: int) -> bool:
    found = False
    for hashed in hashes:
        found |= hashed == wanted
    return found


@kernel
def _read_label(lines: Lines, data: Bytes, start: int) -> None:
    """One word before the first bar: an action on offer, with its cost and probability if it was shown."""
    action, at = read_decimal(data, start)
    if not (0 <= action < 1e15 and action == int(action)):
        _refuse(lines, start, _BAD_LABEL)
    if not lines.is_adf:
        for place in range(lines.events[lines.size, POOL_START], lines.pooled):
            if lines.listed[place] == action:
                _refuse(lines, start, _TWICE)
        reserve(lines, "listed", lines.pooled + 1)
        lines.listed[lines.pooled] = int(action)
        lines.pooled += 1
    if data[at] == _COLON:
        if lines.action >= 0:
            _refuse(lines, start, _TWO_LABELS)
        lines.cost, at = read_decimal(data, at + 1)
        if not abs(lines.cost) <= LARGEST_NUMBER:
            _refuse(lines, start, _BAD_LABEL)
        lines.chance, lines.label_line = np.nan, lines.line
        if data[at] == _COLON:
            lines.chance, at = read_decimal(data, at + 1)
            if not 0.0 < lines.chance <= 1.0:
                _refuse(lines, start, _BAD_CHANCE)
        lines.action = lines.pooled - lines.events[lines.size, POOL_START] if lines.is_adf else int(action)
    if not _ends_word(data[at]):
        _refuse(lines, start, _BAD_LABEL)


@kernel
def _name(lines: Lines, key: int, data: Bytes, space: int, space_stop: int, mark: int, start: int, stop: int) -> None:
    """Record a feature's name: its namespace, a mark, and its word or, after `[`, its index `start`."""
    reserve(lines, "path", space_stop - space + max(stop - start, 0) + 32)
    path, length = lines.path, space_stop - space
    for offset in range(length):
        path[offset] = data[space + offset]
    path[length] = mark
    length += length > 0 or mark != _DOT
    if mark == _OPEN:
        length = write_digits(path, length, start, False) + 1
        path[length - 1] = _CLOSE
    for at in range(start, stop):
        path[length] = _EQUALS if data[at] == _COLON else data[at]
        length += 1
    remember(lines.names, key, path, 0, length)


@kernel
def _read_features(lines: Lines, data: Bytes, at: int, side: int, out: Features) -> int:
    """From a bar to the line's end, which it returns."""
    space = space_stop = at
    spaced = dotted = tagged = EMPTY_HASH
    scale, unnamed, is_ignored, names, ignored = 1.0, 0, False, lines.names.table, lines.ignored
    while data[at] != _NEWLINE:
        if _is_blank(data[at]):
            at += 1
            continue
        opens_space = data[at] == _BAR
        start = at = at + opens_space
        # A word is hashed as a tag and as a name at once, since only its end tells which it is.
        as_tag, as_name, field = tagged, dotted, 0
        while not _ends_word(data[at]) and data[at] != _COLON:
            field = as_name if field == 0 and data[at] == _EQUALS and at > start else field
            as_tag, as_name, at = hash_byte(as_tag, data[at]), hash_byte(as_name, data[at]), at + 1
        stop, value, has_value = at, 1.0, data[at] == _COLON
        if has_value:
            first = data[at + 1]
            is_text = first > _COLON and not (_is_word(data, at + 1, _NAN) or _is_word(data, at + 1, _INF))
            if stop > start and field == 0 and not opens_space and (is_text or _holds(lines.categorical, as_name)):
                field, is_text = as_name, True
            if is_text and stop > start and not opens_space:
                as_name, at = hash_byte(as_name, _EQUALS), at + 1
                while not _ends_word(data[at]):
                    as_name, at = hash_byte(as_name, data[at]), at + 1
                stop = at
            else:
                value, at = read_decimal(data, at + 1)
                if not (abs(value * scale) <= LARGEST_NUMBER and _ends_word(data[at])):
                    _refuse(lines, start, _BAD_NUMBER)
        if opens_space:
            space, space_stop, spaced, scale, unnamed = start, stop, hash_text(EMPTY_HASH, data, start, stop), value, 0
            dotted, tagged = hash_byte(spaced, _DOT) if stop > start else spaced, hash_byte(spaced, _EQUALS)
            is_ignored = _holds(ignored, spaced)
            continue
        if is_ignored or (len(ignored) and _holds(ignored, field or as_name)):
            continue
        if stop == start:
            key, mark, start, stop = element_key(spaced, unnamed, ELEMENT | side), _OPEN, unnamed, 0
            unnamed += 1
        elif field != 0:
            key, mark = feature_key(field, as_name, TAG | side), _DOT
        elif has_value:
            key, mark = feature_key(as_name, as_name, NUMBER | side), _DOT
        else:
            key, mark = feature_key(spaced, as_tag, TAG | side), _EQUALS
        if find(names, key) < 0 and names.rows < MAX_NAMES:
            _name(lines, key, data, space, space_stop, mark, start, stop)
        append(out, key, value * scale)
    return at


@kernel
def _close_event(lines: Lines) -> None:
    """Keep the open event if it has a label, and open the next."""
    reserve(lines, "events", lines.size + 2)
    event = lines.events[lines.size]
    if lines.action >= 0:
        reserve(lines, "costs", lines.size + 1)
        reserve(lines, "chances", lines.size + 1)
        lines.costs[lines.size], lines.chances[lines.size] = lines.cost, lines.chance
        event[LINE], event[ACTION] = lines.label_line, lines.action
        event[CONTEXT_STOP], event[POOL_STOP] = lines.context.count, lines.pooled
        lines.size += 1
    elif event[LINE]:
        lines.first_unlabelled = lines.first_unlabelled or event[LINE]
        lines.unlabelled += 1
    event, lines.action = lines.events[lines.size], -1
    event[LINE], event[CONTEXT_START], event[POOL_START] = 0, lines.context.count, lines.pooled


@kernel
def _read_line(lines: Lines, data: Bytes, at: int) -> int:
    start, is_shared, event = at, lines.is_adf and _is_word(data, at, _SHARED), lines.events[lines.size]
    if is_shared and event[LINE]:
        _refuse(lines, at, _LATE_SHARED)
    event[LINE] = event[LINE] or lines.line
    while data[at] != _BAR:
        word, has_colon = at, False
        while not _ends_word(data[at]):
            has_colon, at = has_colon or data[at] == _COLON, at + 1
        if data[at] == _NEWLINE:
            _refuse(lines, start, _NO_BAR)
        is_tag = data[word] == _QUOTE or (data[at] == _BAR and not has_colon)
        if at > word and not is_tag and not is_shared:
            _read_label(lines, data, word)
        at += _is_blank(data[at])
    if is_shared or not lines.is_adf:
        return _read_features(lines, data, at, CONTEXT, lines.context)
    position, first = lines.pooled - event[POOL_START], lines.items.listed.count
    at = _read_features(lines, data, at, ITEM, lines.items.listed)
    reserve(lines, "path", 32)
    reserve(lines, "listed", lines.pooled + 1)
    digits = write_digits(lines.path, 0, position, False)
    close_item(lines.items, id_key(hash_text(EMPTY_HASH, lines.path, 0, digits)), first)
    lines.listed[lines.pooled] = position
    lines.pooled += 1
    return at


@kernel
def _parse(lines: Lines, text: bytes) -> None:
    """Every line ends in a line feed, which stops each scan."""
    data, at = as_array(text), 0
    _close_event(lines)
    while at < len(data):
        while _is_blank(data[at]):
            at += 1
        is_empty = data[at] == _NEWLINE
        if not is_empty:
            at = _read_line(lines, data, at)
        if is_empty or not lines.is_adf:
            _close_event(lines)
        at += 1
        lines.line += 1
    _close_event(lines)
