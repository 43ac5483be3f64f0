"""Whole tables and models at once: evaluating, recommending, explaining, reports and the command line."""

import functools
import os
import subprocess
import sys

import numpy as np
import polars as pl

import armwise
from benchmarks.cases import Shape, simulated_log, trained, visits
from benchmarks.log_files import FOLDER, log_file
from benchmarks.saving_cases import model_file
from benchmarks.table_shapes import MANY_ACTIONS, MANY_FEATURES, MANY_USERS, SHAPES, SMALL, over, vw_pass


def evaluate(shape, estimator=None):
    """All four estimators take two models, where Vowpal Wabbit's one pass gives ips alone."""
    return functools.partial(armwise.evaluate, simulated_log(shape), "auto", estimator=estimator, workers=1)


def _visitors(shape):
    return visits(shape).head(1000 if shape.actions >= 1000 else shape.events)


def recommend(shape, policy="auto", **options):
    return functools.partial(trained(shape, policy).recommend, _visitors(shape), **options)


def mabwiser_predict(shape):
    """LinUCB's pick for each row, from an array."""
    from mabwiser.mab import MAB, LearningPolicy

    log, mab = simulated_log(shape), MAB(shape.ids, LearningPolicy.LinUCB(), backend="threading")
    mab.fit(log["action"].to_numpy().astype(str), log["reward"].to_numpy(), log.select("^f.*$").to_numpy())
    return functools.partial(mab.predict, _visitors(shape).select("^f.*$").to_numpy())


def numpy_recommend(shape):
    """One product with linear weights and a partial sort, into the same frame."""
    table, ids, k = _visitors(shape), pl.Series(shape.ids), min(5, shape.actions)
    weights = np.random.default_rng(0).normal(size=(shape.features, shape.actions))

    def run():
        scores = table.select("^f.*$").to_numpy() @ weights
        best = np.argpartition(scores, -k)[:, -k:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
        rows, chances = np.repeat(np.arange(len(table)), k), 1 / (1 + np.exp(-np.take_along_axis(scores, best, 1)))
        return pl.DataFrame({"row": rows, "action": ids[best.ravel()], "score": chances.ravel()})

    return run


def polars_summary(shape):
    """Each action's mean reward and each feature's covariance with it, from the log."""
    log = simulated_log(shape)
    covariances = [pl.cov(name, "reward").alias(name) for name in log.columns if name.startswith("f")]
    return lambda: log.group_by("action").agg(pl.mean("reward"), *covariances)


def report(result):
    return functools.partial(result.report, FOLDER / "report.html")


def plotly_report(result):
    """The same charts, ready made and not validated, without the text and the tables."""
    from plotly.io import write_html

    charts = [chart for section in result.page().sections for chart in section.charts]

    def write():
        with (FOLDER / "charts.html").open("w", encoding="utf-8") as file:
            for chart in charts:
                write_html(chart, file, include_plotlyjs=chart is charts[0], full_html=False, validate=False)
            file.flush()
            os.fsync(file.fileno())

    return write


def python(*arguments):
    return functools.partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True)


def vw_process(shape, *options):
    data = ("-d", log_file(shape, "cb.vw"))
    return python("-m", "vowpalwabbit", "--cb_explore", shape.actions, "--quiet", *data, *options)


def command(name, shape):
    log, output = log_file(shape, "csv"), FOLDER / "output.csv"
    arguments = {
        "train": lambda: (log, "-o", FOLDER / "output.armwise"),
        "evaluate": lambda: (log, "--policy", "auto", "--workers", 1),
        "recommend": lambda: (model_file(shape), log, "-o", output),
        "explain": lambda: (model_file(shape),),
    }
    return python("-m", "armwise", name, *arguments[name]())


def frame_cases():
    scoring = functools.partial(vw_pass, mode="--cb_explore")
    few_events = ("2,000 events, {} actions", 100, lambda size: Shape(2000, size))
    logs = [SMALL, few_events, *SHAPES[2:]]
    yield from over(logs, "evaluate", evaluate, "VW, its text (ips only)", scoring)
    yield from over(logs[:2], "evaluate: ips", functools.partial(evaluate, estimator="ips"), "VW, its text", scoring)
    tables = [SMALL, ("1,000 rows, {} actions", *MANY_ACTIONS[1:]), *SHAPES[2:]]
    yield from over(tables, "recommend: auto", recommend, "NumPy, linear (simpler)", numpy_recommend)
    linear = functools.partial(recommend, policy="linucb")
    yield from over(tables[:3], "recommend: linucb", linear, "NumPy, linear", numpy_recommend)
    picked = functools.partial(linear, k=1, explore=True)
    yield from over(tables[:3], "recommend: linucb's pick", picked, "MABWiser predict", mabwiser_predict)
    drawn = functools.partial(recommend, explore=True)
    yield from over([SMALL], "recommend: explore", drawn, "VW, its text", scoring)


def model_cases():
    large = [MANY_ACTIONS, MANY_FEATURES, MANY_USERS]
    yield from over(large, "explain", lambda shape: trained(shape).explain, "Polars group_by", polars_summary)
    for name, result, shapes in [
        ("explain", lambda shape: trained(shape).explain(), [MANY_ACTIONS]),
        ("evaluate", lambda shape: evaluate(shape)(), [SMALL]),
    ]:
        yield from over(
            shapes,
            f"report: {name}",
            lambda shape, result=result: report(result(shape)),
            "Plotly write_html",
            lambda shape, result=result: plotly_report(result(shape)),
        )


def command_cases():
    shapes = [("{} events, 20 actions", 10_000, Shape)]
    for name, options in {
        "train": ("-f", FOLDER / "vw.model"),
        "evaluate": (),
        "recommend": ("-t", "-p", FOLDER / "vw.predictions"),
        "explain": ("--invert_hash", FOLDER / "vw.weights"),
    }.items():
        theirs = lambda shape, options=options: vw_process(shape, *options)  # noqa: E731
        yield from over(shapes, f"armwise {name}", functools.partial(command, name), "VW process", theirs)


def cases():
    for group in (frame_cases, model_cases, command_cases):
        yield from group()
