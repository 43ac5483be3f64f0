"""Raw values as features, and the tables that hold their keys."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import armwise
from armwise.compiled.table import Table, add, remove, row_of
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_frame, encode_ids, encode_records
from armwise.features.keys import key_of

quick = settings(max_examples=100, deadline=None, derandomize=True)


def named(context, categorical=()):
    encoder = Encoder(categorical)
    _, keys, values = encode_records([context], encoder)
    return {encoder.names.name(key): value for key, value in zip(keys.tolist(), values.tolist(), strict=True)}


@pytest.mark.parametrize(
    ("context", "features"),
    [
        ({"country": "FR", "age": 31, "member": True}, {"country=FR": 1, "age": 31, "member": 1}),
        ({"a": {"b": {"c": -0.5}}, "gone": None, "empty": []}, {"a.b.c": -0.5}),
        ({"tags": ["x", "y", "x", None]}, {"tags=x": 1, "tags=y": 1}),
        ({"v": [3, None, 0.5]}, {"v[0]": 3, "v[2]": 0.5}),
        ({"parts": [{"a": 1}, {"b": "é"}]}, {"parts.a": 1, "parts.b=é": 1}),
        ({7: np.float32(2), "big": 2**64 - 1, "price": decimal.Decimal("1.5")}, {"7": 2, "big": 2.0**64, "price": 1.5}),
        ({"day": datetime.date(2027, 1, 2)}, {"day=2027-01-02": 1}),
        (np.array([1, 2]), {"[0]": 1, "[1]": 2}),
        (sparse.csr_matrix([[0, 2.5]]), {"[0]": 0, "[1]": 2.5}),
        (sparse.csr_array(([2.5], [999_999], [0, 1]), shape=(1, 10**6)), {"[999999]": 2.5}),
        (pd.Series({"a": "x", "b": np.nan}), {"a=x": 1}),
    ],
    ids=range(11),
)
def test_raw_values(context, features):
    assert named(context) == features


def test_categorical_numbers_are_tags():
    context = {"zip": 75001, "shop": {"id": -3.0}, "seen": [4, 9]}
    assert list(named(context, ["zip", "shop.id", "seen"])) == ["zip=75001", "shop.id=-3", "seen=4", "seen=9"]


@pytest.mark.parametrize(
    ("context", "complaint"),
    [
        ({"a": [1, "x"]}, "'a' must list only"),
        ({"a": [[1], [2]]}, "'a' must list only"),
        ({"a": b"raw"}, "'a' is not a string"),
        ({"a": 1e31}, "'a' is NaN, infinite or beyond"),
        ({"a": object()}, "cannot be a feature"),
        ({"a": 10**30}, "cannot be read"),
        ({"a": "\ud800"}, "surrogates"),
        ({1.5: 1}, "neither a string nor an integer"),
        ("FR", "not a single value"),
        (sparse.eye(2), "one row"),
    ],
    ids=range(10),
)
def test_bad_values_are_named(context, complaint):
    with pytest.raises(ValueError, match=complaint):
        named(context)


def test_nesting_is_limited():
    context = endless = {}
    endless["again"] = endless
    with pytest.raises(ValueError, match="cannot be read"):
        named(endless)
    context = 1
    for _ in range(33):
        context = {"a": context}
    with pytest.raises(ValueError, match="nested more than 32"):
        named(context)


def test_a_changed_length_is_refused():
    bandit = armwise.Bandit(seed=0)
    bandit.observe("a", 1, {"v": [1, 2, 3]}, features=[1, 2])
    with pytest.raises(ValueError, match="'v' has 2 numbers, but had 3"):
        bandit.choose(["a"], {"v": np.ones(2)})
    with pytest.raises(ValueError, match="has 3 numbers, but had 2"):
        bandit.choose(np.ones((4, 3)))


def test_a_vector_is_named_when_learned_after_a_refused_event():
    bandit = armwise.Bandit("linucb")
    with pytest.raises(ValueError, match="'bad'"):
        bandit.observe("a", 1, {"v": np.ones(2), "bad": np.nan})
    for _ in range(3):
        bandit.observe("a", 1, {"v": np.ones(2)})
    names = bandit.engine.encoder.names
    assert [names.name(key) for key in names.table.keys[: len(names.table)].tolist()] == ["v[0]", "v[1]"]


words = st.text("abcé漢 ", min_size=1, max_size=40)
numbers = st.integers(-(2**63), 2**63 - 1) | st.floats(-1e30, 1e30)


@quick
@given(st.dictionaries(words, numbers | words | st.dictionaries(words, numbers, max_size=3), max_size=20))
def test_any_record_reads_back_by_name(record):
    wanted = {}
    for name, value in record.items():
        inner = {f"{name}.{key}": one for key, one in value.items()} if isinstance(value, dict) else {name: value}
        wanted |= {f"{key}={one}" if isinstance(one, str) else key: one for key, one in inner.items()}
    if all(len(name.encode()) <= 120 for name in wanted):
        assert named(record) == {name: 1 if isinstance(one, str) else float(one) for name, one in wanted.items()}


@quick
@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_an_integer_and_its_text_are_one_id(ids):
    assert encode_ids(pl.Series(ids)).tolist() == [key_of(str(one)) for one in ids]


def test_a_frame_encodes_as_its_rows_do():
    records = [
        {"c": "x", "n": 1.5, "b": True, "t": ["p", "q"], "v": [1.0, 2.0], "s": {"a": 1, "b": "y"}},
        {"c": None, "n": None, "b": False, "t": [], "v": [0.0, 3.0], "s": {"a": None, "b": "z"}},
    ]
    by_frame, by_row = encode_frame(pl.DataFrame(records), Encoder()), encode_records(records, Encoder())
    for row in range(2):
        one, other = (
            dict(zip(keys[slice(*spans[row])], values[slice(*spans[row])], strict=True))
            for spans, keys, values in (by_frame, by_row)
        )
        assert one == other


@quick
@given(st.lists(st.integers(1, 300), max_size=300))
def test_the_table_agrees_with_a_dict(keys):
    table, rows = Table(), {}
    for key in keys:
        if key in rows:
            assert remove(table, key) == rows.pop(key)
        else:
            rows[key] = add(table, key)
    assert len(set(rows.values())) == len(rows) == len(table)
    assert [row_of(table, key) for key in range(1, 301)] == [rows.get(key, -1) for key in range(1, 301)]
