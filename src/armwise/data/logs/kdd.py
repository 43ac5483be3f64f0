"""KDD Cup 2012, track 2: search advertising, with the query's tokens and the user's profile as context."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from armwise.checks import whole_number
from armwise.data.logs.base import Log
from armwise.data.worlds.base import batch_ranges
from armwise.features.batch import LogBatch
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_frame
from armwise.features.items import Items

# By file: how many columns it has, and the places of those that are read.
_LAYOUTS = {
    "training.txt": (12, {"clicks": 0, "impressions": 1, "ad": 3, "query_id": 7, "user": 11}),
    "queryid_tokensid.txt": (2, {"query_id": 0, "query": 1}),
    "userid_profile.txt": (3, {"user": 0, "gender": 1, "age": 2}),
}
_MOST_IMPRESSIONS = 10**8  # of one row


class KddLog(Log):
    """The impressions of the `ads` most shown ads in a folder's `training.txt`, up to `limit` of them.

    A row counts impressions and clicks; each impression becomes an event. Ads were not shown at random,
    so the log has no probabilities: simulate it with `FittedLog`.
    """

    name = "KDD Cup 2012 track 2"
    has_probabilities = False
    reading = (("AdID", "action"), ("Click", "reward"), ("query tokens, Gender, Age", "context, categories"))

    def __init__(self, folder: str | os.PathLike[str], *, ads: int = 50, limit: int | None = None) -> None:
        whole_number("ads", ads, 1)
        training, queries, profiles = (_scan(Path(folder) / name) for name in _LAYOUTS)
        counts_fit = pl.col("clicks").is_between(0, "impressions") & (pl.col("impressions") <= _MOST_IMPRESSIONS)
        is_sound = (counts_fit & pl.col("ad").is_not_null()).fill_null(False)
        try:
            totals = training.group_by(pl.when(is_sound).then("ad")).agg(pl.sum("impressions"), pl.len())
            counted = totals.collect(engine="streaming")
            self.ads = counted.drop_nulls("ad").sort(-pl.col("impressions"), "ad")["ad"].head(ads)
            rows = training.filter(is_sound, pl.col("impressions") > 0, pl.col("ad").is_in(self.ads.to_list()))
            kept = (rows if limit is None else rows.head(whole_number("limit", limit, 1))).collect(engine="streaming")
            for table, key in ((queries, "query_id"), (profiles, "user")):
                needed = table.filter(pl.col(key).is_in(kept[key].unique().implode())).collect(engine="streaming")
                kept = kept.join(needed.unique(key, keep="first"), on=key, how="left", maintain_order="left")
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"{folder} is not in the format of {self.name}: {str(error).splitlines()[0]}") from None
        if not kept.height:
            raise ValueError(f"training.txt in {folder} has no impressions in the format of {self.name}")
        self._rows, self._ends = kept, kept["impressions"].cum_sum().to_numpy()
        self.events = int(self._ends[-1] if limit is None else min(self._ends[-1], limit))
        malformed = counted.filter(pl.col("ad").is_null())["len"].sum()
        self.notes = self.cautions = [f"Malformed rows set aside: {malformed:,}."] if malformed else []

    def batches(self) -> Iterator[LogBatch]:
        for start, stop in batch_ranges(self.events or 0, 50_000):
            times = np.arange(start, stop)
            places = np.searchsorted(self._ends, times, side="right")
            rows, encoder = self._rows[places], Encoder(["gender", "age"])
            # A row's clicks are spread evenly over its impressions.
            left, share = self._ends[places] - times, (rows["clicks"].to_numpy(), rows["impressions"].to_numpy())
            yield LogBatch(
                rows.height,
                **encode_frame(rows.select(pl.col("query").str.split("|"), "gender", "age"), encoder)._asdict(),
                items=Items.of(dict.fromkeys(self.ads), encoder),
                names=encoder.names,
                shown=rows["ad"].replace_strict(self.ads, range(len(self.ads))).to_numpy(writable=True),
                rewards=left * share[0] // share[1] - (left - 1) * share[0] // share[1],
            )


def _scan(path: Path) -> pl.LazyFrame:
    if not path.is_file():
        raise FileNotFoundError(f"there is no file at {path}: unpack KDD Cup 2012's track2.zip into that folder")
    width, places = _LAYOUTS[path.name]
    schema = {str(place): pl.String for place in range(width)}
    text = pl.scan_csv(
        path, separator="\t", has_header=False, schema=schema, quote_char=None, truncate_ragged_lines=True, glob=False
    )
    return text.select(
        pl.col(str(place)).cast(pl.String if name == "query" else pl.Int64, strict=False).alias(name)
        for name, place in places.items()
    )
