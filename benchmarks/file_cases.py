"""Reading users' data: fitting on data frames and log files, and storing a table of items."""

import functools
import pickle

import numpy as np
import polars as pl

import armwise
from benchmarks.cases import Case, Shape, simulated_log
from benchmarks.log_files import FOLDER, WRITERS, log_file
from benchmarks.table_shapes import LONG_IDS, MANY_FEATURES, SHAPES, SMALL, over, vw_pass


def fit(log, policy="auto"):
    return lambda: armwise.Bandit(policy, seed=0).fit(log)


def mabwiser_fit(shape):
    """From arrays that are ready, which is its fastest way in."""
    from mabwiser.mab import MAB, LearningPolicy

    log = simulated_log(shape)
    columns = log["action"].to_numpy().astype(str), log["reward"].to_numpy(), log.select("^f.*$").to_numpy(order="c")
    return lambda: MAB(shape.ids, LearningPolicy.LinUCB()).fit(*columns)


def fit_pandas(shape):
    import pandas as pd

    return fit(pd.DataFrame(simulated_log(shape).to_dict(as_series=False)))


def read_workbook_then_vw(shape):
    path, learn = log_file(shape, "xlsx"), vw_pass(shape)
    return lambda: (pl.read_excel(path), learn())


def item_table(count):
    vectors = np.random.default_rng(0).normal(size=(count, 32))
    return pl.DataFrame(vectors).with_columns(item_id="item" + pl.int_range(count).cast(str))


def store(items):
    return lambda: armwise.Bandit(seed=0).set_items(items)


def load_items(count):
    bandit = armwise.Bandit(seed=0)
    bandit.set_items(item_table(count))
    bandit.save(FOLDER / "items.armwise")
    return functools.partial(armwise.load, FOLDER / "items.armwise")


def unpickle_items(count):
    return functools.partial(pickle.loads, pickle.dumps(item_table(count).to_dicts()))


def frame_cases():
    yield from over(SHAPES, "fit: Polars", lambda shape: fit(simulated_log(shape)), "VW, its text", vw_pass)
    yield from over([SMALL, LONG_IDS], "fit: pandas", fit_pandas, "VW, its text", vw_pass)
    linear = [("{} events, 20 actions, 10 features", 20_000, lambda size: Shape(size, features=10))]
    linear += [("20,000 events, {} actions", 100, lambda size: Shape(actions=size))]
    yield from over(linear, "fit: linucb", lambda shape: fit(simulated_log(shape), "linucb"), "MABWiser", mabwiser_fit)
    items = [("{} items, 32 features", 10_000, item_table)]
    yield from over(items, "set_items: table", store, "Polars to_dicts", lambda table: table.to_dicts)
    yield Case("load", "{} items, 32 features", 10_000, load_items, "pickle of dicts", unpickle_items)


def file_cases():
    for kind in WRITERS:
        size = {"xlsx": 1000, "cb_adf.vw": 2000, "dsjson": 300}.get(kind, 10_000)
        peer = "VW, its text", functools.partial(vw_pass, kind=kind if kind in ("cb_adf.vw", "dsjson") else "cb.vw")
        yield from over(
            [("{} events, 20 actions", size, Shape), *([MANY_FEATURES] if kind in ("csv", "cb.vw") else [])],
            f"fit: {kind} file",
            lambda shape, kind=kind: fit(log_file(shape, kind)),
            *(("Polars + VW", read_workbook_then_vw) if kind == "xlsx" else peer),
        )


def cases():
    yield from frame_cases()
    yield from file_cases()
