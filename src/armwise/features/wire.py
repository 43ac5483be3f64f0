"""Raw values cross into kernels as MessagePack: msgspec writes it and `token` steps through it."""

import numbers
import sys
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec.msgpack import Ext

from armwise.compiled.arrays import Bytes, Floats
from armwise.compiled.kernel import inline, kernel

NOTHING, BOOLEAN, INTEGER, REAL, TEXT, LIST, MAP, VECTOR, SPARSE, OTHER = range(10)
VECTOR_CODE, SPARSE_CODE = 1, 2
# Narrower sparse rows are read as vectors, so that both spellings of a row give one model.
_WIDEST_VECTOR_FROM_SPARSE = 1024
_ARRAY, _DOUBLE = np.ndarray, np.dtype(np.float64)


def _plain(value: Any) -> Any:
    """What msgspec should write for a type that it does not know."""
    if type(value) is _ARRAY and value.dtype is _DOUBLE and value.ndim == 1:
        return Ext(VECTOR_CODE, value.tobytes())
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "fb":
        return pack_vector(value.astype(np.float64, copy=False))
    if isinstance(value, np.ndarray) and value.ndim == 2 and len(value) == 1:
        return value[0]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, range):
        return list(value)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        return _sparse_row(value)
    if "pandas" in sys.modules and (value is sys.modules["pandas"].NA or value is sys.modules["pandas"].NaT):
        return None
    if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].Series):
        return value.astype(object).where(value.notna(), None).to_dict()
    raise ValueError(
        f"a {type(value).__name__} cannot be a feature or an id: use strings, numbers, booleans, lists or dicts"
    )


def _sparse_row(row: Any) -> Any:
    if row.ndim == 2 and row.shape[0] != 1:
        raise ValueError(f"a sparse context must be one row, not {row.shape[0]}")
    if row.shape[-1] <= _WIDEST_VECTOR_FROM_SPARSE:
        return row.toarray().ravel().astype(np.float64)
    row = row.tocsr()
    return sparse_vector(row.shape[-1], row.indices, row.data)


def pack_vector(values: Floats) -> Ext:
    return Ext(VECTOR_CODE, values.tobytes())


def sparse_vector(length: int, indices: Any, values: Any) -> Ext:
    return Ext(SPARSE_CODE, np.concatenate([[length], indices, values], dtype=float).tobytes())


_encode = msgspec.msgpack.Encoder(enc_hook=_plain, decimal_format="number").encode


def pack(value: Any) -> bytes:
    try:
        return _encode(value)
    except (OverflowError, RecursionError, TypeError) as error:
        raise ValueError(f"a feature or an id cannot be read: {error}") from error


def unpack(packed: bytes) -> Any:
    """Packed values as JSON can hold them: vectors as lists, wide sparse rows as a marked dict."""
    return msgspec.msgpack.decode(packed, ext_hook=_listed)


def _listed(code: int, payload: memoryview) -> Any:
    values = np.frombuffer(payload).tolist()
    return values if code == VECTOR_CODE else {"$sparse": values}


def revived(value: Any) -> Any:
    """Undo `unpack`'s marking of sparse rows."""
    if not isinstance(value, dict):
        return value
    if list(value) != ["$sparse"]:
        return {name: revived(member) for name, member in value.items()}
    length, *entries = msgspec.convert(value["$sparse"], list[float])
    half = len(entries) // 2
    return sparse_vector(int(length), entries[:half], entries[half : 2 * half])


@inline
def _big_endian(data: Bytes, at: int, size: int) -> int:
    number = 0
    for offset in range(size):
        number = (number << 8) | int(data[at + offset])
    return number


@inline
def token(data: Bytes, at: int) -> tuple[int, int, float, int]:
    """The next value's type, its integer value or length, its real value, and where its payload starts."""
    first = np.int64(data[at])
    if first < 0x80:
        return INTEGER, int(first), float(first), at + 1
    if 0xA0 <= first < 0xC0:
        return TEXT, int(first - 0xA0), 0.0, at + 1
    if first == 0xCB:
        return REAL, 0, float(np.int64(_big_endian(data, at + 1, 8)).view(np.float64)), at + 9
    if first < 0xA0:
        return (MAP if first < 0x90 else LIST), int(first & 0x0F), 0.0, at + 1
    return _rare_token(data, at)


@kernel
def _rare_token(data: Bytes, at: int) -> tuple[int, int, float, int]:
    first = int(np.int64(data[at]))
    at += 1
    if first >= 0xE0:
        return INTEGER, first - 256, first - 256.0, at
    if first <= 0xC3:
        return (NOTHING if first == 0xC0 else BOOLEAN), first & 1, float(first & 1), at
    if 0xCC <= first <= 0xD3:
        size = 1 << (first & 3)
        number = _big_endian(data, at, size)
        if first < 0xD0:
            return INTEGER, number, float(np.uint64(number)), at + size
        number = (number << (64 - 8 * size)) >> (64 - 8 * size)
        return INTEGER, number, float(number), at + size
    if 0xD9 <= first <= 0xDB:
        size = 1 << (first - 0xD9)
        return TEXT, _big_endian(data, at, size), 0.0, at + size
    if first >= 0xDC:
        size = 2 << (first & 1)
        return (LIST if first < 0xDE else MAP), _big_endian(data, at, size), 0.0, at + size
    if 0xC7 <= first <= 0xC9:
        size = 1 << (first - 0xC7)
        length = _big_endian(data, at, size)
    elif first >= 0xD4:
        size, length = 0, 1 << (first - 0xD4)
    else:
        return OTHER, 0, 0.0, at
    code = data[at + size]
    return (VECTOR if code == VECTOR_CODE else SPARSE if code == SPARSE_CODE else OTHER), length, 0.0, at + size + 1
