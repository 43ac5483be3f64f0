"""Each event's candidates, as rows of a batch's items."""

import copy
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints, Ints2
from armwise.data.cells import WHOLE_ID, as_text
from armwise.data.rows import Rows
from armwise.engine.catalog import plain_id
from armwise.features.batch import entries_of, spans_of
from armwise.features.encoder import Encoder
from armwise.features.frames import factorised
from armwise.features.items import ActionId, Items

FIRST_APPEARANCE = (
    "The log lists no candidates, so each event's are taken to be all the actions shown up to then: "
    "none before its first appearance, and none withdrawn."
)
_WHOLE = re.compile(WHOLE_ID)


class Pooled(NamedTuple):
    """The candidate columns of a `Batch`."""

    items: Items
    pool_spans: Ints2
    pool_rows: Ints


class Pools:
    """Serves one pass over a table. `features` describes items by id; `whole_ids` turns "7" back into 7."""

    def __init__(self, features: Mapping[Any, Any], categorical: Iterable[str], *, whole_ids: bool) -> None:
        self._described = {str(action): (plain_id(action), described) for action, described in features.items()}
        self._whole_ids, self._encoder = whole_ids, Encoder(categorical)
        self._items, self._places = Items(), dict[str, int]()
        self.undescribed: set[str] = set()

    def growing(self, actions: pl.Series, encoder: Encoder) -> tuple[Pooled, Ints]:
        """Pools of all the actions so far, and each shown one's place in its pool."""
        (distinct, codes), before = factorised(actions), len(self._places)
        texts = list(map(str, distinct))
        if new := [text for text in texts if text not in self._places]:
            self._places.update(zip(new, itertools.count(before)))
            # Another thread may be reading the earlier batch's items. The memo spares copying each id.
            self._items = copy.deepcopy(self._items, {id(self._items.ids): self._items.ids.copy()})
            self._items.extend(self._features(new), self._encoder)
        encoder.names.merge(self._encoder.names)
        shown = np.fromiter(map(self._places.get, texts), np.int64)[codes]
        spans = np.zeros((len(shown), 2), np.int64)
        spans[:, 1] = np.maximum(np.maximum.accumulate(shown) + 1, before)
        return Pooled(self._items, spans, np.arange(1, self._items.count)), shown

    def look_alikes(self) -> tuple[str, str] | None:
        """Two of the actions so far that differ only in letter case, spacing or Unicode form."""
        seen: dict[str, str] = {}
        for text in self._places:
            if (other := seen.setdefault(unicodedata.normalize("NFKC", text).casefold().strip(" ."), text)) != text:
                return other, text
        return None

    def given(self, rows: Rows, name: str, encoder: Encoder) -> Pooled:
        """Pools from a column that `read_candidates` has read."""
        column = rows.frame[name]
        if column.dtype == pl.String:
            offers, codes = _decoded(rows, name)
            try:
                return self._described_pools(offers, codes, encoder)
            except ValueError:
                for index, code in enumerate(codes):
                    try:
                        self._described_pools([offers[code]], np.zeros(1, np.int64), encoder)
                    except ValueError as error:
                        raise rows.fault(index, name, str(error)) from None
                raise
        distinct, codes = factorised(column.explode())
        offsets = np.concatenate([[0], np.cumsum(column.list.len().to_numpy(), dtype=np.int64)])
        return Pooled(Items.of(self._features(distinct), encoder), spans_of(offsets), codes + 1)

    def _described_pools(self, offers: Sequence[Mapping[str, Any]], codes: Ints, encoder: Encoder) -> Pooled:
        """Pools from mappings of id to JSON. An item takes a row for each description that it has had."""
        found: dict[tuple[str, bytes], int] = {}
        rows = [found.setdefault((text, bytes(offer[text])), len(found) + 1) for offer in offers for text in offer]
        sizes = np.array(list(map(len, offers)), np.int64)
        offsets = np.concatenate([[0], np.cumsum(sizes[codes])])
        sources = entries_of((np.cumsum(sizes) - sizes)[codes], sizes[codes])
        items, run = Items(), dict[ActionId, Any]()
        for text, description in found:
            action, stored = self._item(text)
            features = msgspec.json.decode(description) or stored
            if action in run:
                items.extend(run, encoder)
                run = {}
            run[action] = features
        items.extend(run, encoder)
        return Pooled(items, spans_of(offsets), np.array(rows, np.int64)[sources])

    def _features(self, texts: list[str]) -> dict[ActionId, Any]:
        return dict(map(self._item, texts)) if self._described or self._whole_ids else dict.fromkeys(texts)

    def _id(self, text: str) -> ActionId:
        return int(text) if self._whole_ids and _WHOLE.fullmatch(text) else text

    def _item(self, text: str) -> tuple[ActionId, Any]:
        if self._described and text not in self._described:
            self.undescribed.add(text)
        return self._described.get(text) or (self._id(text), None)


def read_candidates(rows: Rows, name: str, spaced: Collection[str] = ()) -> tuple[pl.Series, pl.Series]:
    """A column of candidates as `Pools.given` takes it, and their ids as lists of text."""
    cells = rows.column(name)
    rows.refuse(cells.is_null(), name, "lists no candidates")
    if cells.dtype == pl.Struct:
        # A struct has every id on every row; those that are null were not on offer.
        offers = [{text: item for text, item in offer.items() if item is not None} for offer in cells.to_list()]
        cells = pl.Series(name, [msgspec.json.encode(offer).decode() for offer in offers])
    elif not cells.dtype.is_nested():
        cells = as_text(rows, name)
    if cells.dtype == pl.String and cells.str.contains(r'^\{\s*"').any():
        offers, codes = _decoded(rows.holding(cells.to_frame()), name)
        ids = pl.Series(name, list(map(list, offers)), pl.List(pl.String)).gather(codes)
        rows.refuse(ids.list.len() == 0, name, "lists no candidates")
        return cells, ids
    if cells.dtype == pl.String:
        distinct, codes = factorised(cells)
        ids = _split(pl.Series(name, distinct), spaced).list.drop_nulls().list.unique(maintain_order=True).gather(codes)
    else:
        lists = cells.cast(pl.List(pl.String), strict=False)
        ids = lists.list.drop_nulls().list.unique(maintain_order=True)
    rows.refuse(ids.list.len().fill_null(0) == 0, name, 'is not a list of ids such as a|b|c or ["a", "b", "c"]')
    return ids, ids


def places_of(actions: pl.Series, candidates: pl.Series) -> Ints:
    """Each action's place in its row's list, or -1."""
    lengths = candidates.list.len().to_numpy().astype(np.int64)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    hits = np.flatnonzero((candidates.explode() == actions.gather(owners)).to_numpy())
    places = np.full(len(lengths), -1)
    places[owners[hits]] = hits - (np.cumsum(lengths) - lengths)[owners[hits]]
    return places


def _split(text: pl.Series, spaced: Collection[str]) -> pl.Series:
    """Lists written as JSON, as Python or NumPy prints them, or with a mark between the ids.

    Spaces are no mark if a cell is one of the known ids that are `spaced`.
    """
    if text.str.starts_with("[").all():
        try:
            lists = msgspec.json.Decoder(list[str | int]).decode_lines("\n".join(text))
            if len(lists) == len(text):
                return pl.Series(text.name, [list(map(str, ids)) for ids in lists], pl.List(pl.String))
        except msgspec.DecodeError:
            pass
    text = text.str.replace(r"(?s)^[\[({](.*)[\])}]$", "$1")
    mark = next((mark for mark in "|;," if text.str.contains(mark, literal=True).any()), " ")
    mark = "|" if mark == " " and spaced and text.is_in(list(spaced)).any() else mark
    if not text.str.contains(rf"""[\s'"]|(?:^|[{mark}])(?:$|[{mark}])""").any():
        return text.str.split(mark)
    ids = pl.element().str.strip_chars().str.replace(r"""^'(.*)'$|^"(.*)"$""", "$1$2")
    return text.str.split(mark).list.eval(pl.when(ids != "").then(ids))


def _decoded(rows: Rows, name: str) -> tuple[list[dict[str, Any]], Ints]:
    """A column's distinct offers, and each row's place among them."""
    (distinct, codes), offers = factorised(rows.frame[name]), []
    decoder = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[str | int])
    for code, text in enumerate(distinct):
        try:
            offer = decoder.decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            complaint = f"this is neither a JSON list of ids nor an object of id to features ({error})"
            raise rows.fault(int(np.argmax(codes == code)), name, complaint) from None
        offers.append(offer if isinstance(offer, dict) else dict.fromkeys(map(str, offer), b"null"))
    return offers, codes
