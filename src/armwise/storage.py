"""Model files: safetensors with JSON metadata and a checksum, replaced atomically."""

import copy
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save_file
from zlib_ng.zlib_ng import crc32

from armwise.files import replacing

FORMAT_VERSION = 1
Arrays = dict[str, NDArray[Any]]
_name_of = functools.cache(str)  # NumPy is slow to spell a dtype


class Description(msgspec.Struct):
    """All of a bandit that is not an array."""

    policy: str
    seed: int
    replica: int
    categorical: list[str]
    action_ids: dict[int, str | int]
    python_states: list[Any]
    left_out: list[str] = []


class Contents(NamedTuple):
    description: Description
    arrays: Arrays

    def copy(self) -> "Contents":
        known = self.description
        description = msgspec.structs.replace(
            known, action_ids=dict(known.action_ids), python_states=copy.deepcopy(known.python_states)
        )
        return Contents(description, {name: array.copy() for name, array in self.arrays.items()})


def write_model(path: str | os.PathLike[str], contents: Contents) -> None:
    metadata = _metadata(*contents)
    try:
        with replacing(path) as draft:
            save_file(contents.arrays, draft, metadata)
    except SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from error


def read_model(path: str | os.PathLike[str]) -> Contents:
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file at {path}")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_format(metadata, path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
    except SafetensorError as error:
        raise ValueError(f"{path} is not an armwise model, or is cut short ({error})") from error
    return _checked(metadata, arrays, path)


def model_parts(contents: Contents, part_bytes: int) -> Iterator[bytearray]:
    """A model file in parts. safetensors' own writer to memory would copy it whole while holding the GIL."""
    header: dict[str, Any] = {"__metadata__": _metadata(*contents)}
    size = 0
    for name, array in contents.arrays.items():
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": (size, size := size + array.nbytes)}
    text = msgspec.json.encode(header)
    part = bytearray(len(text).to_bytes(8, "little") + text)
    for data in map(_bytes_of, contents.arrays.values()):
        for start in range(0, len(data), part_bytes):
            if len(part) >= part_bytes // 2:
                yield part
                part = bytearray()
            part += data[start : start + part_bytes]
    yield part


def model_from_bytes(data: bytes, source: str) -> Contents:
    try:
        arrays = load(data)
    except SafetensorError as error:
        raise ValueError(f"{source} is damaged ({error})") from error
    # safetensors hands out metadata for files only. Its header is a length and that much JSON.
    metadata = msgspec.json.decode(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__", {})
    _check_format(metadata, source)
    return _checked(metadata, arrays, source)


def _metadata(description: Description, arrays: Arrays) -> dict[str, str]:
    try:
        text = msgspec.json.encode(description).decode()
    except TypeError as error:
        raise ValueError(f"a Python policy is saved as JSON, but its attributes are not: {error}") from error
    return {"armwise": str(FORMAT_VERSION), "bandit": text, "checksum": _checksum(text, arrays)}


def _check_format(metadata: dict[str, str], source: object) -> None:
    if "armwise" not in metadata:
        raise ValueError(f"{source} is a safetensors file, but not an armwise model")
    if metadata["armwise"] != str(FORMAT_VERSION):
        raise ValueError(
            f"{source} has model format {metadata['armwise']:.20}, and this armwise reads up to "
            f"{FORMAT_VERSION}: upgrade armwise"
        )


def _checked(metadata: dict[str, str], arrays: Arrays, source: object) -> Contents:
    if metadata.get("checksum") != _checksum(metadata.get("bandit", ""), arrays):
        raise ValueError(f"{source} is damaged: its checksum does not match")
    return Contents(msgspec.json.decode(metadata["bandit"], type=Description), arrays)


def _checksum(text: str, arrays: Arrays) -> str:
    checksum = crc32(text.encode())
    for name, array in sorted(arrays.items()):
        checksum = crc32(f"{name}{_name_of(array.dtype)}{array.shape}".encode(), checksum)
        checksum = crc32(_bytes_of(array), checksum)
    return f"{checksum:08x}"


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view("uint8").data
