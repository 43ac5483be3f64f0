"""The worlds that `auto` is judged on. HELD_OUT ones were never looked at while its defaults were chosen."""

import io
import zipfile

import numpy as np
import polars as pl
from sklearn import datasets

from armwise.data.worlds import LabelledTable, NewsSite, PayoffTable
from benchmarks.measuring import DATA


def _labelled(features, labels, rounds=None):
    return LabelledTable(pl.DataFrame(features).with_columns(label=labels), "label", rounds=rounds)


def shuttle():
    rows = np.vstack([np.loadtxt(DATA / "uci" / f"shuttle.{part}") for part in ("trn", "tst")])
    return _labelled(rows[:, :-1], rows[:, -1].astype(int))


def jester():
    """Users who rated all 100 jokes: 32 ratings are the context, and 8 other jokes the actions."""
    with zipfile.ZipFile(DATA / "jester" / "jester-data-1.zip") as archive:
        ratings = np.loadtxt(io.BytesIO(archive.read("jester-data-1.csv")), delimiter=",")[:, 1:]
    table = pl.DataFrame(ratings[(ratings != 99).all(axis=1), :40])
    return PayoffTable(table, table.columns[32:])


def embeddings(seed=0, rounds=10_000):
    """Simulated routing: six models' quality on correlated 384-dimensional prompts, less each model's cost."""
    generator = np.random.default_rng(seed)
    topics = generator.normal(size=(30, 48))[generator.integers(30, size=rounds)]
    latent = (topics + 0.7 * generator.normal(size=(rounds, 48))) / np.sqrt(np.arange(1, 49))
    vectors = latent @ generator.normal(size=(48, 384)) + 1.5 * generator.normal(size=384)
    vectors += 0.5 * generator.normal(size=vectors.shape)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    skills = generator.normal(0, 0.5, (48, 6)) + generator.normal(0, 0.3, (48, 1))
    quality = 1 / (1 + np.exp(-(latent @ skills + np.linspace(-0.5, 1.0, 6))))
    payoffs = pl.DataFrame(np.clip(quality + generator.normal(0, 0.15, quality.shape), 0, 1) - np.linspace(0, 0.3, 6))
    return PayoffTable(payoffs.with_columns(prompt=pl.Series(vectors)), payoffs.columns)


def clusters(classes, features, rounds, seed):
    """A simulated table whose classes are each three overlapping blobs, in columns of unlike scales."""
    points, labels = datasets.make_classification(
        rounds, features, n_informative=features * 2 // 3, n_classes=classes, n_clusters_per_class=3, class_sep=2.0,
        random_state=seed,
    )  # fmt: skip
    return _labelled(points * np.random.default_rng(seed).lognormal(0, 2, features), labels)


TABLES = {
    "mushroom": lambda: LabelledTable(DATA / "uci" / "agaricus-lepiota.data", "1", header=False),
    "adult": lambda: LabelledTable(DATA / "uci" / "adult.data", "15", header=False),
    "shuttle": shuttle,
    "Jester": jester,
    "digits": lambda: _labelled(*datasets.load_digits(return_X_y=True)),
    "26 classes (simulated)": lambda: clusters(26, 16, 20_000, 0),
}
SITES = {
    "churn (simulated)": lambda: NewsSite(churn=True),
    "drift (simulated)": lambda: NewsSite(drift=True),
    "revenue (simulated)": lambda: NewsSite(revenue=True),
    "late rewards (simulated)": lambda: NewsSite(delay=3_000),
    "five slots (simulated)": lambda: NewsSite(20_000, slots=5),
}
HELD_OUT = {
    "adult: occupation": lambda: LabelledTable(DATA / "uci" / "adult.data", "7", header=False),
    "mushroom: habitat": lambda: LabelledTable(DATA / "uci" / "agaricus-lepiota.data", "23", header=False),
    "breast cancer": lambda: _labelled(*datasets.load_breast_cancer(return_X_y=True)),
    "5 classes, 40 columns (simulated)": lambda: clusters(5, 40, 5_000, 1),
    "30 articles, every twist (simulated)": lambda: NewsSite(
        60_000, articles=30, churn=True, drift=True, delay=1_000, revenue=True
    ),
    "3 articles (simulated)": lambda: NewsSite(5_000, articles=3),
}
