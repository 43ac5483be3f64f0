"""Write a simulated log in each format that armwise reads."""

import functools
import gzip
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.cases import simulated_log

_FOLDER = tempfile.TemporaryDirectory()
FOLDER = Path(_FOLDER.name)
_NUMBER = pl.col("action").str.extract(r"(\d+)$").cast(int)


def _features(log, form):
    return [pl.format(form.replace("NAME", name), name) for name in log.columns if name.startswith("f")]


def _write_lines(log, path, *parts, separator=" "):
    lines = log.select(pl.concat_str(*parts, separator=separator))
    lines.write_csv(path, include_header=False, quote_style="never")


def _cb(log, path, _):
    label = pl.format("{}:{}:{} |", _NUMBER + 1, -pl.col("reward"), "probability")
    _write_lines(log, path, label, *_features(log, "NAME:{}"), *(["user"] if "user" in log else []))


def _cb_adf(log, path, actions):
    label = pl.format("0:{}:{} ", -pl.col("reward"), "probability")
    lines = [pl.when(at == _NUMBER).then(label).otherwise(pl.lit("")) + f"|a a{at}" for at in range(actions)]
    shared = pl.concat_str(pl.lit("shared |c"), *_features(log, "NAME:{}"), separator=" ")
    _write_lines(log, path, shared, *lines, pl.lit(""), separator="\n")


def _dsjson(log, path, actions):
    offered = pl.concat_list(pl.struct(a=pl.struct(id=pl.lit(f"a{at}"))) for at in range(actions))
    log.select(
        _label_cost=-pl.col("reward"),
        _label_probability="probability",
        _label_Action=_NUMBER + 1,
        _labelIndex=_NUMBER,
        a=list(range(1, actions + 1)),
        c=pl.struct(c=pl.struct("^f.*$"), _multi=offered),
        p=[1 / actions] * actions,
    ).write_ndjson(path)


def _yahoo(log, path, actions):
    head = pl.format("1241160900 {} {} |user", _NUMBER + 100, "reward")
    features = [pl.format(f"{at + 1}:{{}}", pl.col(f"f{at}").abs()) for at in range(3)]
    _write_lines(log, path, head, *features, pl.lit(" ".join(f"|{at + 100} 1:1.0" for at in range(actions))))


def _regression(log, path, _):
    _write_lines(log, path, pl.format("{} |a {} |c", "reward", "action"), *_features(log, "NAME:{}"))


WRITERS = {
    "csv": lambda log, path, _: log.write_csv(path),
    "csv.gz": lambda log, path, _: path.write_bytes(gzip.compress(log.write_csv().encode(), 1)),
    "tsv": lambda log, path, _: log.write_csv(path, separator="\t"),
    "parquet": lambda log, path, _: log.write_parquet(path),
    "jsonl": lambda log, path, _: log.write_ndjson(path),
    "xlsx": lambda log, path, _: log.write_excel(path),
    "cb.vw": _cb,
    "cb_adf.vw": _cb_adf,
    "dsjson": _dsjson,
    "yahoo": _yahoo,
}


@functools.cache
def log_file(shape, kind):
    path = FOLDER / f"{'-'.join(map(str, shape))}.{kind}"
    (WRITERS | {"regression.vw": _regression})[kind](simulated_log(shape), path, shape.actions)
    return path
