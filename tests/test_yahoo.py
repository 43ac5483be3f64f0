import gzip
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from armwise.data.logs import yahoo
from armwise.data.logs.yahoo import YahooLog, looks_like_yahoo
from armwise.features.encoder import Encoder, Features
from armwise.features.frames import encode_records
from armwise.features.items import copy_features

R6B = "1317513291 id-7 1 |user 1 9 136 |id-5 |id-7 |id-8"
R6A = "1241160900 105 0 |user 2:0.250000 3:1e-06 1:1.000000 |104 2:0.5 1:1.0 |105 2:0.75 1:1.0 "


def write(path, lines):
    text = "\n".join(lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def events(log):
    for batch in log.batches():
        for index, ((start, stop), (first, last)) in enumerate(zip(batch.context_spans, batch.pool_spans, strict=True)):
            pool = [batch.items.ids[row] for row in batch.pool_rows[first:last]]
            names = map(batch.names.name, batch.context_keys[start:stop].tolist())
            context = dict(zip(names, batch.context_values[start:stop], strict=True))
            yield pool[batch.shown[index]], batch.rewards[index], batch.probabilities[index], pool, context


def test_r6b_gets_the_keys_of_the_same_record_as_a_dict(tmp_path):
    log = YahooLog(write(tmp_path / "day.gz", [R6B + "\r"]))
    assert list(events(log)) == [
        ("id-7", 1, 1 / 3, ["id-5", "id-7", "id-8"], {"user=1": 1, "user=9": 1, "user=136": 1})
    ]
    keys = encode_records([{"user": ["1", "9", "136"]}], Encoder()).context_keys
    assert next(log.batches()).context_keys.tolist() == keys.tolist()


def test_r6a_has_numbers_for_users_and_articles(tmp_path):
    log = YahooLog(write(tmp_path / "day", [R6A]))
    assert list(events(log)) == [
        ("105", 0, 0.5, ["104", "105"], pytest.approx({"user.2": 0.25, "user.3": 1e-6, "user.1": 1}))
    ]
    batch, features = next(log.batches()), Features()
    copy_features(batch.items, batch.pool_rows[1], features)
    assert (batch.names.name(features.keys[0]), features.values[0]) == ("article.2", 0.75)


@pytest.mark.parametrize(
    "line",
    [
        "junk",
        "1 é",
        R6B.replace(" 1 |user", " 2 |user"),
        R6B.replace(" |id-7", ""),
        R6B + " |id-5",
        R6B + " |",
        R6B.replace("136", "x"),
        R6A.replace("1e-06", "nan"),
        R6A.replace("1e-06", "1e99"),
        R6A.replace("2:0.5", "2:0.5.5"),
        R6A[:20],
    ],
)
def test_malformed_lines_are_counted(tmp_path, line):
    log = YahooLog(write(tmp_path / "day", [R6B, line, "", R6B]))
    first, second = events(log)
    assert first == second
    assert log.notes == log.cautions == ["Malformed lines set aside: 1; the first is line 2 of day."]
    assert log.progress.share == 1


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from([R6A, R6B]), st.integers(0, 90), st.integers(0, 90), st.text(" |:.-e019\r", max_size=4))
def test_a_mangled_line_is_read_or_counted(line, start, length, insert):
    chunk = yahoo._Chunk(f"{R6B}\n1{line[:start]}{insert}{line[start + length :]}\n".encode(), 9)
    assert chunk.size + chunk.malformed == 2
    batch = chunk.batch()
    assert np.isfinite(batch.context_values).all()
    assert (batch.shown < np.diff(batch.pool_spans).ravel()).all()


def test_a_folder_is_streamed_in_order_of_names_up_to_a_limit(tmp_path):
    write(tmp_path / "b.gz", [R6A] * 3)
    write(tmp_path / "a.gz", [R6B] * 100_000)
    write(tmp_path / "README.txt", ["Yahoo! Front Page Today Module"])
    log = pickle.loads(pickle.dumps(YahooLog(tmp_path, limit=100_002)))
    *earlier, last = log.batches()
    assert (len(earlier), last.size, last.items.ids[1:], log.events) == (2, 2, ["104", "105"], 100_002)


def test_other_files_are_refused(tmp_path):
    assert [looks_like_yahoo([line]) for line in (R6A, R6B, "1:0:0.5 |user a")] == [True, True, False]
    with pytest.raises(ValueError, match="holds no Yahoo"):
        YahooLog(tmp_path)
    cut = write(tmp_path / "cut.gz", [R6B] * 1000)
    cut.write_bytes(cut.read_bytes()[:-20])
    for path, complaint in (
        (cut, "not a whole gzip file"),
        (write(tmp_path / "empty", []), "no line in"),
    ):
        with pytest.raises(ValueError, match=complaint):
            list(YahooLog(path).batches())
