"""Model files: safetensors with JSON metadata and a checksum, replaced atomically."""

import os
import zlib
from pathlib import Path
from typing import Any

import msgspec
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from armwise.files import replacing

FORMAT_VERSION = 1
Arrays = dict[str, NDArray[Any]]


class Description(msgspec.Struct):
    """All of a bandit that is not an array."""

    policy: str
    seed: int
    replica: int
    categorical: list[str]
    action_ids: dict[int, str | int]
    python_states: list[Any]


def write_model(path: str | os.PathLike[str], description: Description, arrays: Arrays) -> None:
    try:
        text = msgspec.json.encode(description).decode()
    except TypeError as error:
        raise ValueError(f"a Python policy is saved as JSON, but its attributes are not: {error}") from error
    metadata = {"armwise": str(FORMAT_VERSION), "bandit": text, "checksum": _checksum(text, arrays)}
    try:
        with replacing(path) as draft:
            save_file(arrays, draft, metadata)
    except SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from error


def read_model(path: str | os.PathLike[str]) -> tuple[Description, Arrays]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no model file at {path}")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if "armwise" not in metadata:
                raise ValueError(f"{path} is a safetensors file, but not an armwise model")
            if metadata["armwise"] != str(FORMAT_VERSION):
                raise ValueError(
                    f"{path} has model format {metadata['armwise']:.20}, and this armwise reads up to "
                    f"{FORMAT_VERSION}: upgrade armwise"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
    except SafetensorError as error:
        raise ValueError(f"{path} is not an armwise model, or is cut short ({error})") from error
    if metadata.get("checksum") != _checksum(metadata.get("bandit", ""), arrays):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    return msgspec.json.decode(metadata["bandit"], type=Description), arrays


def _checksum(text: str, arrays: Arrays) -> str:
    checksum = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view("uint8").data, checksum)
    return f"{checksum:08x}"
