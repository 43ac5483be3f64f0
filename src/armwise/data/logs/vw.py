"""Vowpal Wabbit's `cb` and `cb_adf` text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from armwise.data.logs.base import Log
from armwise.data.logs.options import LogOptions
from armwise.data.logs.vw_lines import ACTION, CONTEXT_START, LINE, POOL_START, Lines
from armwise.data.pools import FIRST_APPEARANCE, Pooled, Pools
from armwise.data.tables import name_of
from armwise.data.text_files import LONGEST_LINE, Block, Progress, read_blocks
from armwise.features.batch import LogBatch, entries_of
from armwise.features.encoder import Encoder

_LABEL = r"[ \t]*(?:\d+ )*(\d+):[^ :|,;\t]+(:[^ :|,;\t]+)?(?: [^|]*)?\|"
_LAST_BLANK_LINE = re.compile(rb"(?s).*\n[ \t]*\n")
_BLOCK_BYTES, _HEAD_BYTES = 1 << 21, 1 << 18
_HEAD_LINES = 2_000


def looks_like_vw(lines: Sequence[str]) -> bool:
    starts_well = re.match(rf"{_LABEL}|\s*(shared\b[^|]*|'\S*\s*)?\|", lines[0])
    return bool(starts_well) and (lines[0].startswith("shared") or any(re.match(_LABEL, line) for line in lines))


class VwLog(Log):
    def __init__(self, source: Any, paths: list[Path], options: LogOptions, items: Mapping[Any, Any]) -> None:
        self.name, self._paths, self._options = name_of(source), paths, options
        self.items, self.categorical, self.progress = items, options.categorical, Progress(paths)
        blocks = read_blocks(paths[0], options.encoding, _HEAD_BYTES)
        text = next(block.text for block in blocks if not block.text.isspace()).decode().lstrip()
        head = "\n".join(text.split("\n", _HEAD_LINES)[:_HEAD_LINES])
        paragraphs = [part.strip("\n").split("\n") for part in re.split(r"\n[ \t]*\n", head)]
        labels = [[label for line in part if (label := re.match(_LABEL, line))] for part in paragraphs]
        first = next((label for part in labels for label in part), None)
        self.has_probabilities = first is None or first[2] is not None
        self._is_adf = (
            any(part[0].lstrip().startswith("shared") for part in paragraphs)
            or (max(map(len, labels)) <= 1 < max(map(len, paragraphs)))
            or (first is not None and first[1] == "0" and max(map(len, labels)) <= 1)
        )
        self.has_growing_pools = not self._is_adf
        if self._is_adf and options.items is not None:
            raise ValueError(f"--items does not apply to {self.name}: cb_adf lines hold the actions' features")
        parts = "action, cost (minus the reward)" + ", probability" * self.has_probabilities
        self.reading = [("label", parts), ("features", "context")]
        self.notes = [FIRST_APPEARANCE]
        if self._is_adf:
            self.reading = [("label", parts), ("shared line", "context"), ("other lines", "candidates' features")]
            self.notes = ["An event's candidates are its lines, and an action's id is its line's position, from 0."]
        self._assumption = self.notes[0]

    def batches(self) -> Iterator[LogBatch]:
        pools, events = Pools(self.items, self.categorical, whole_ids=True), 0
        unlabelled, first_unlabelled, listing = 0, "", 0
        for path in self._paths:
            blocks = read_blocks(path, self._options.encoding, _BLOCK_BYTES, self.progress)
            for block in _paragraphs(blocks, path) if self._is_adf else blocks:
                encoder = Encoder(self.categorical)
                lines = Lines(block, str(path), self._is_adf, encoder, self._options.ignore)
                if lines.unlabelled and not unlabelled:
                    first_unlabelled = f"{path}, line {lines.first_unlabelled}"
                events, unlabelled = events + lines.size, unlabelled + lines.unlabelled
                if lines.size:
                    listing += not self._is_adf and int(np.diff(lines.events[: lines.size, POOL_START:]).max()) > 1
                    yield self._batch(lines, path, pools, encoder)
        if not events:
            raise ValueError(f"{self.name} has no labelled event")
        self.events = events
        self.cautions = [f"Events without a label set aside: {unlabelled:,} (first: {first_unlabelled})."][:unlabelled]
        exception = ["Where a label lists several actions, those are its candidates."][:listing]
        self.notes = [self._assumption, *exception, *self.cautions]

    def _batch(self, lines: Lines, path: Path, pools: Pools, encoder: Encoder) -> LogBatch:
        events, chances = lines.events[: lines.size], lines.chances[: lines.size]
        if (odd := np.isnan(chances) == self.has_probabilities).any():
            raise ValueError(
                f"{path}, line {events[odd.argmax(), LINE]}, column 1: this label has "
                f"{'no' if self.has_probabilities else 'a'} probability, unlike the first"
            )
        spans, listed = events[:, POOL_START : POOL_START + 2], lines.listed[: lines.pooled]
        if self._is_adf:
            lines.items.ids += listed.tolist()
            pooled, shown = Pooled(lines.items, spans, np.arange(1, lines.items.count)), events[:, ACTION]
        else:
            pooled, shown = _numbered_pools(events[:, ACTION], spans, listed, pools, encoder)
        return LogBatch(
            lines.size,
            context_spans=events[:, CONTEXT_START : CONTEXT_START + 2],
            context_keys=lines.context.keys[: lines.context.count],
            context_values=lines.context.values[: lines.context.count],
            names=encoder.names,
            shown=shown,
            rewards=0.0 - lines.costs[: lines.size],
            probabilities=chances if self.has_probabilities else chances[:0],
            **pooled._asdict(),
        )


def _numbered_pools(
    actions: np.ndarray, spans: np.ndarray, listed: np.ndarray, pools: Pools, encoder: Encoder
) -> tuple[Pooled, np.ndarray]:
    """Every action so far, but for events whose labels list their own candidates."""
    lengths = spans[:, 1] - spans[:, 0]
    if lengths.max() == 1:
        return pools.growing(pl.Series(actions), encoder)
    (items, grown, rows), places = pools.growing(pl.Series(listed), encoder)
    entries = entries_of(spans[:, 0], lengths)
    hits = entries[listed[entries] == np.repeat(actions, lengths)]
    spans, shown = np.where((lengths > 1)[:, None], spans + len(rows), grown[hits]), hits - spans[:, 0]
    return Pooled(items, spans, np.concatenate([rows, places + 1])), np.where(lengths > 1, shown, places[hits])


def _paragraphs(blocks: Iterator[Block], path: Path) -> Iterator[Block]:
    """The same text, cut only at blank lines."""
    rest = Block(b"", 1)
    for block in blocks:
        text = rest.text + block.text
        cut = match.end() if (match := _LAST_BLANK_LINE.match(text)) else 0
        if cut:
            yield Block(text[:cut], rest.first_line)
        rest = Block(text[cut:], rest.first_line + text.count(b"\n", 0, cut))
        if len(rest.text) > LONGEST_LINE:
            raise ValueError(
                f"{path}, line {rest.first_line}: no blank line ends this event within {LONGEST_LINE >> 20} MB"
            )
    if rest.text:
        yield rest
