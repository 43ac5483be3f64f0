"""Where armwise keeps its own files, and how it replaces a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("ARMWISE_CACHE_DIR") or platformdirs.user_cache_dir("armwise"))


def writable_target(path: str | os.PathLike[str]) -> Path:
    """The file that a path stands for, or an error that says why it cannot be written."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        why = "a folder, so name a file in it" if target.is_dir() else "not a regular file"
        raise ValueError(f"cannot write {path}: it is {why}")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot write {path}: the folder {target.parent} is read-only")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place once the block has ended well."""
    target = writable_target(path)
    draft = target.with_name(f".draft-{uuid.uuid4().hex[:12]}{''.join(target.suffixes[-2:])}")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
