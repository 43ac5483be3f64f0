"""Find a user's files, and read text from them in blocks of whole lines."""

import codecs
import glob
import gzip
import io
import itertools
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BLOCK_BYTES = 1 << 22
LONGEST_LINE = 1 << 26
_OWN_OUTPUT = (".armwise", ".html")  # models and reports, which people save beside their logs


class Block(NamedTuple):
    text: bytes  # UTF-8; every line ends in a line feed
    first_line: int


class Progress:
    """How far the latest pass has come through some files."""

    def __init__(self, paths: list[Path]) -> None:
        sizes = [path.stat().st_size for path in paths]
        starts, total = [0, *itertools.accumulate(sizes)], max(sum(sizes), 1)
        self._spans = {path: (starts[at] / total, sizes[at] / total) for at, path in enumerate(paths)}
        self.share = 0.0

    def reach(self, path: Path, share: float) -> None:
        start, length = self._spans[path]
        self.share = start + length * share


def find_files(source: Any) -> list[Path]:
    """The files of a path, a folder, a pattern or a list of those; `day2` comes before `day10`."""
    if isinstance(source, list | tuple) and source:
        return [path for part in source for path in find_files(part)]
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"expected a file's path, or a pandas or Polars data frame, not a {type(source).__name__}")
    path = Path(source).expanduser().absolute()  # a cluster's workers have working folders of their own
    if path.is_file():
        return [path]
    if path.is_dir():
        # Names such as _SUCCESS, .DS_Store and ~$book.xlsx are other programs' bookkeeping.
        found = [file for file in path.rglob("*") if not any(part[0] in "._~" for part in file.relative_to(path).parts)]
        found = [file for file in found if file.suffix not in _OWN_OUTPUT]
    elif path.exists():
        raise ValueError(f"{source} is not a regular file: tables are read more than once, so save it to one first")
    else:
        found = [Path(name).absolute() for name in glob.glob(os.path.expanduser(source), recursive=True)]
    files = [file for file in found if file.is_file()]
    if not files:
        raise FileNotFoundError(f"there is no file {'in' if path.is_dir() else 'at'} {source}")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(file)))


def ending_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_bytes(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_blocks(
    path: Path, encoding: str | None = None, size: int | None = None, progress: Progress | None = None
) -> Iterator[Block]:
    try:
        "".encode(encoding or "utf-8")  # refuses codecs that are not for text
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding or "utf-8-sig")(), translate=True)
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}; usual ones are utf-8, cp1252 and utf-16") from None
    line, rest = 1, b""
    with open_bytes(path) as file:
        while True:
            try:
                raw = file.read(size or BLOCK_BYTES)
                is_last = len(raw) < (size or BLOCK_BYTES)
                text = rest + decoder.decode(raw, final=is_last).encode()
            except UnicodeError as error:
                line += error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
                raise _not_text(path, line, encoding) from None
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"{path} is not a whole gzip file: {error}") from None
            if progress:
                progress.reach(path, os.lseek(file.fileno(), 0, os.SEEK_CUR) / max(path.stat().st_size, 1))
            if b"\0" in text:
                raise _not_text(path, line + text[: text.index(b"\0")].count(b"\n"), encoding)
            if is_last:
                yield from [Block(text.removesuffix(b"\n") + b"\n", line)] if text else []
                return
            cut = text.rfind(b"\n") + 1
            text, rest = text[:cut], text[cut:]
            if len(rest) > LONGEST_LINE:
                raise ValueError(f"{path}, line {line}: a line may have at most {LONGEST_LINE >> 20} MB")
            if text:
                yield Block(text, line)
                line += count_lines(text)


def count_lines(text: bytes) -> int:
    """NumPy counts several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def first_lines(path: Path, encoding: str | None = None) -> list[str]:
    """The lines of a file's beginning that are not blank."""
    for block in read_blocks(path, encoding, 1 << 16):
        if lines := list(filter(str.strip, block.text.decode().split("\n"))):
            return lines
    return []


def _not_text(path: Path, line: int, encoding: str | None) -> ValueError:
    return ValueError(
        f"{path}, line {line}: this is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding: "
        "--encoding cp1252 for Western Windows, --encoding utf-16 for Excel's Unicode text"
    )
