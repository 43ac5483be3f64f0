"""The HetRec 2011 data sets, from a folder, a zip, or the makers' site."""

import os
import zipfile
from pathlib import Path

import polars as pl

from armwise.data.worlds.tagging import Negatives, Tagging, TaggingWorld
from armwise.files import cache_folder

DOWNLOADS = "https://files.grouplens.org/datasets/hetrec2011/"
Location = str | os.PathLike[str]


def lastfm(
    data: Location | None = None, *, negatives: Negatives = "uniform", rounds: int | None = None
) -> TaggingWorld:
    """Last.fm users and the artists that they tagged. Without `data` it is downloaded once."""
    source = Path(data) if data else download("hetrec2011-lastfm-2k.zip")
    tagged = read_part(source, "user_taggedartists.dat", {"userID": "user", "artistID": "item", "tagID": "tag"})
    tagging = Tagging(
        name="LastFM",
        credit="Data: HetRec 2011 (Cantador, Bellogín and Fernández-Tobías), from Last.fm; non-commercial use.",
        pairs=tagged.select("user", "item"),
        tags=tagged.group_by("item", "tag").len("count"),
        friends=read_part(source, "user_friends.dat", {"userID": "user", "friendID": "friend"}),
    )
    return TaggingWorld(tagging, negatives, rounds)


def download(name: str) -> Path:
    import pooch

    try:
        return Path(pooch.retrieve(DOWNLOADS + name, None, name, cache_folder() / "data", processor=_whole_zip))
    except OSError as error:
        raise ValueError(f"cannot download {DOWNLOADS + name} ({error!s:.120}): fetch it and pass --data") from error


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
    except (pl.exceptions.PolarsError, zipfile.BadZipFile) as error:
        raise ValueError(f"{name} in {source} is not in HetRec's format: {str(error).splitlines()[0]}") from error
    if table.is_empty() or any(table.null_count().row(0)):
        raise ValueError(f"{name} in {source} is empty or has empty cells")
    return table.select(list(columns)).rename(columns)


def _contents(source: Path, name: str) -> bytes:
    if source.is_dir():
        for path in (source / name, *source.glob(f"*/{name}")):
            if path.is_file():
                return path.read_bytes()
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            for member in archive.namelist():
                if Path(member).name == name:
                    return archive.read(member)
    raise FileNotFoundError(f"there is no {name} in {source}: give the data set's folder or zip")
