"""The 64-bit keys of ids and features. Saved models hold them, so these formulas never change.

A feature's key packs a hash of its field (`country`), a hash of its full name (`country=FR`), whether it
describes the context or an item, and its kind.
"""

import numpy as np

from armwise.compiled.arrays import Bytes
from armwise.compiled.calls import as_array
from armwise.compiled.dice import scramble
from armwise.compiled.kernel import inline, kernel

TAG, NUMBER, ELEMENT = 0, 1, 2  # kinds: a category or sparse weight, a named number, part of a vector
KIND_BITS = 3
CONTEXT, ITEM = 0, 4  # sides
EMPTY_HASH = 0x4BF29CE484222325
NOBODY = 2  # the user of an event that names none; keys of real ids are odd
FIELD_SHIFT = 43  # the bits of a feature's key from this one up name its field
_FIELD_BITS = (1 << 63) - (1 << FIELD_SHIFT)
_NAME_BITS = (1 << FIELD_SHIFT) - 8


@inline
def hash_byte(hashed: int, byte: int) -> int:
    return int(np.int64((np.uint64(hashed) ^ np.uint64(byte)) * np.uint64(0x100000001B3)))


@inline
def hash_text(hashed: int, text: Bytes, start: int, stop: int) -> int:
    """Continue an FNV-1a hash, so that a name hashes alike whole or in pieces."""
    for at in range(start, stop):
        hashed = hash_byte(hashed, text[at])
    return hashed


@inline
def id_key(hashed: int) -> int:
    return scramble(hashed) | 1


@inline
def feature_key(field_hash: int, name_hash: int, flags: int) -> int:
    return (scramble(field_hash) & _FIELD_BITS) | (scramble(name_hash) & _NAME_BITS) | flags | (1 << 42)


@inline
def element_key(field_hash: int, index: int, flags: int) -> int:
    return feature_key(field_hash, field_hash ^ (index + 1), flags)


@inline
def field_of(key: int) -> int:
    """A key that all values of one field share."""
    return id_key(key & (_FIELD_BITS | ITEM))


@inline
def pair_key(left: int, right: int) -> int:
    return id_key(scramble(left) ^ right)


@kernel
def hash_of(text: bytes) -> int:
    return hash_text(EMPTY_HASH, as_array(text), 0, len(text))


@kernel
def _key_of_text(text: bytes) -> int:
    return id_key(hash_of(text))


def key_of(name: str | int) -> int:
    """The key of an action's or a user's id: `1` and `"1"` share one."""
    return _key_of_text(str(name).encode())
