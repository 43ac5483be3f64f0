"""Which data the experiments run on."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

from armwise.data.logs.kdd import KddLog
from armwise.data.logs.yahoo import YahooLog
from armwise.data.worlds.base import World
from armwise.data.worlds.fitted import FittedLog
from armwise.data.worlds.table import LabelledTable
from armwise.evaluation.grid import Progress
from armwise.papers.hypertsfb.published import KDD, YAHOO, Published
from armwise.papers.hypertsfb.runs import Outcome, play_live, replay
from armwise.papers.hypertsfb.stand_ins import LIFETIME, POOL, AdsStandIn, NewsStandIn, UniformLog

Folder = str | os.PathLike[str]
Experiment = Callable[[range, int | None, Progress], Outcome]
"""Takes the seeds, the number of workers, and where to tell its progress."""

_YAHOO_EVENTS, _KDD_EVENTS, _BUCKET = 10_000_000, 9_000_000, 100_000
_QUICK_EVENTS, _QUICK_BUCKET, _QUICK_ROWS = 50_000, 5_000, 2_000
_UCI_LABELS = {"agaricus-lepiota.data": "1", "adult.data": "15", "shuttle.trn": "10"}


def news(yahoo: Folder | None, rounds: int, logged: int | None, quick: bool) -> Experiment:
    if yahoo is not None:
        events, bucket = (_QUICK_EVENTS, _QUICK_BUCKET) if quick else (_YAHOO_EVENTS, _BUCKET)
        return functools.partial(replay, YahooLog(yahoo, limit=events), YAHOO, bucket, most=events)
    if logged is None:
        return _live(NewsStandIn(rounds), YAHOO, 10 if quick else 100)
    # Replay keeps one event in POOL, so articles stay that much longer to get the same traffic.
    log = UniformLog(NewsStandIn(logged, lifetime=LIFETIME * POOL))
    return functools.partial(replay, log, YAHOO, -(-logged // 100), most=logged)


def ads(kdd: Folder | None, rounds: int, quick: bool) -> Experiment:
    if kdd is None:
        return _live(AdsStandIn(rounds), KDD, 10 if quick else 90)
    events, bucket = (_QUICK_EVENTS, _QUICK_BUCKET) if quick else (_KDD_EVENTS, _BUCKET)
    return functools.partial(play_live, FittedLog(KddLog(kdd, limit=events)), KDD, bucket)


def labelled_tables(uci: Folder, quick: bool) -> list[Experiment]:
    worlds = [
        LabelledTable(Path(uci, name), label, header=False, rounds=_QUICK_ROWS if quick else None)
        for name, label in _UCI_LABELS.items()
        if Path(uci, name).is_file()
    ]
    if not worlds:
        raise ValueError(f"{uci} holds none of the UCI files {', '.join(_UCI_LABELS)}")
    return [_live(world, None, 1) for world in worlds]


def _live(world: World, paper: Published | None, buckets: int) -> Experiment:
    return functools.partial(play_live, world, paper, -(-world.rounds // buckets))
