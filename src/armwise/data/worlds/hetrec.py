"""The HetRec 2011 data sets, from a folder, a zip, or the makers' site."""

import os
import textwrap
import zipfile
import zlib
from pathlib import Path

import polars as pl

from armwise.data.worlds.tagging import Negatives, Tagging, TaggingWorld
from armwise.files import cache_folder

DOWNLOADS = "https://files.grouplens.org/datasets/hetrec2011/"
Location = str | os.PathLike[str]
LARGEST_PART = 10**9  # bytes; the largest official file has 15 million
_LASTFM = "user_taggedartists.dat"
_DELICIOUS, _PARTIAL_DELICIOUS = "user_taggedbookmarks-timestamps.dat", "user_bookmarks.tsv"


def lastfm(
    data: Location | None = None, *, negatives: Negatives = "uniform", rounds: int | None = None
) -> TaggingWorld:
    """Last.fm users and the artists that they tagged. Without `data` it is downloaded once."""
    source = Path(data) if data else download("hetrec2011-lastfm-2k.zip")
    tagged = read_part(source, _LASTFM, {"userID": "user", "artistID": "item", "tagID": "tag"})
    tagging = Tagging(
        name="LastFM",
        credit="Data: HetRec 2011 (Cantador, Bellogín and Fernández-Tobías), from Last.fm; non-commercial use.",
        pairs=tagged.select("user", "item"),
        tags=tagged.group_by("item", "tag").len("count"),
        friends=read_part(source, "user_friends.dat", {"userID": "user", "friendID": "friend"}),
    )
    return TaggingWorld(tagging, negatives, rounds)


def delicious(
    data: Location | None = None, *, negatives: Negatives = "uniform", rounds: int | None = None
) -> TaggingWorld:
    """Delicious users and their bookmarks: the official set, or the partial copy made for BoxGNN.

    Without `data` the official set is downloaded once.
    """
    source = Path(data) if data else download("hetrec2011-delicious-2k.zip")
    pairs, tags = {"userID": "user", "bookmarkID": "item"}, {"bookmarkID": "item", "tagID": "tag"}
    credit = "Data: HetRec 2011 (Cantador, Bellogín and Fernández-Tobías), from Delicious; non-commercial use."
    if _holds(source, _PARTIAL_DELICIOUS) and not _holds(source, _DELICIOUS):
        name, pairs_file = "Delicious (partial copy)", _PARTIAL_DELICIOUS
        counts = read_part(source, "bookmark_tag_counts.tsv", tags | {"count": "count"})
        credit += " This is a partial copy, as filtered for BoxGNN: it lacks rare tags and some of the pairs."
    else:
        name, pairs_file = "Delicious", _DELICIOUS
        counts = read_part(source, "bookmark_tags.dat", tags | {"tagWeight": "count"})
    friends = read_part(source, "user_contacts-timestamps.dat", {"userID": "user", "contactID": "friend"})
    return TaggingWorld(Tagging(name, credit, read_part(source, pairs_file, pairs), counts, friends), negatives, rounds)


def hetrec_worlds(data: Location | None, negatives: Negatives = "uniform") -> list[TaggingWorld]:
    """LastFM, Delicious or both, whichever a folder or zip holds. Without `data` both are downloaded once."""
    worlds = [
        opener(data, negatives=negatives)
        for opener, names in ((lastfm, [_LASTFM]), (delicious, [_DELICIOUS, _PARTIAL_DELICIOUS]))
        if not data or any(_holds(Path(data), name) for name in names)
    ]
    if not worlds:
        raise ValueError(f"{data} holds neither {_LASTFM} nor {_DELICIOUS}: give a HetRec data set's folder or zip")
    return worlds


def download(name: str) -> Path:
    import pooch

    try:
        return Path(pooch.retrieve(DOWNLOADS + name, None, name, cache_folder() / "data", processor=_whole_zip))
    except OSError as error:
        why = textwrap.shorten(str(error), 120, placeholder=" …")
        raise ValueError(f"cannot download {DOWNLOADS + name} ({why}): fetch it and pass --data") from error


def _whole_zip(path: str, action: str, downloader: object) -> str:
    """A login page served in place of the archive must not stay in the cache."""
    if not zipfile.is_zipfile(path):
        Path(path).unlink()
        raise OSError("the answer is not a zip file")
    return path


def read_part(source: Path, name: str, columns: dict[str, str]) -> pl.DataFrame:
    """Integer columns of one tab-separated file, wherever it lies in a folder or a zip."""
    try:
        table = pl.read_csv(_contents(source, name), separator="\t", columns=list(columns), infer_schema=False)
        table = table.filter(pl.any_horizontal(pl.all().is_not_null())).cast(pl.Int64)
    except (pl.exceptions.PolarsError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise ValueError(f"{name} in {source} is not in HetRec's format: {str(error).splitlines()[0]}") from error
    if table.is_empty() or any(table.null_count().row(0)):
        raise ValueError(f"{name} in {source} is empty or has empty cells")
    if "count" in columns.values() and (table.select(list(columns)).to_series(-1) < 1).any():
        raise ValueError(f"{name} in {source} has tag counts below 1")
    return table.select(list(columns)).rename(columns)


def _holds(source: Path, name: str) -> bool:
    return _locate(source, name) is not None


def _locate(source: Path, name: str) -> Path | zipfile.ZipInfo | None:
    if source.is_dir():
        return next((path for path in (source / name, *sorted(source.glob(f"*/{name}"))) if path.is_file()), None)
    try:
        with zipfile.ZipFile(source) as archive:
            return next((member for member in archive.infolist() if Path(member.filename).name == name), None)
    except (zipfile.BadZipFile, FileNotFoundError):
        raise ValueError(f"{source} is not a folder or a whole zip file: give the data set's folder or zip") from None


def _contents(source: Path, name: str) -> bytes:
    part = _locate(source, name)
    if part is None:
        raise FileNotFoundError(f"there is no {name} in {source}: give the data set's folder or zip")
    if (part.stat().st_size if isinstance(part, Path) else part.file_size) > LARGEST_PART:
        raise ValueError(f"{name} in {source} is over the limit of {LARGEST_PART / 1e9:g} GB: is it HetRec's?")
    if isinstance(part, Path):
        return part.read_bytes()
    with zipfile.ZipFile(source) as archive, archive.open(part) as member:
        return member.read(part.file_size)
