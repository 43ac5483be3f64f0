"""Files as people save them, and the files that we write for them."""

import csv
import gzip
import io
from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armwise
from armwise.data import contexts, tables, text_files
from armwise.data.cells import read_numbers
from armwise.data.contexts import ContextReader
from armwise.data.exports import check_target, write_table
from armwise.data.graphs import friend_keys
from armwise.data.item_tables import item_features
from armwise.data.known_fields import Known
from armwise.data.rows import Rows
from armwise.data.tables import Dialect, Table
from armwise.data.times import Times, microseconds
from armwise.data.worlds.named import open_world
from armwise.data.worlds.table import LabelledTable
from armwise.features.wire import pack, unpack
from tests.support import shared

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
CLEAN = "id,price,sold,town\n007,1.5,true,Köln\n008,1200.25,false,\n"
ITEMS = {"007": {"price": 1.5, "sold": 1, "town": "Köln"}, "008": {"price": 1200.25, "sold": 0, "town": None}}


def unpacked_items(path, **options):
    return unpack(pack(item_features(path, Known(), **options)))


def cells(*values, decimal=None):
    frame = pl.DataFrame({"x": values}, schema={"x": pl.String})
    return Rows(frame, pl.int_range(2, len(values) + 2, eager=True).to_numpy(), "f.csv", "line", True, decimal)


def times(*chunks, time_format=None):
    collected = Times("x", time_format)
    for chunk in chunks:
        collected.add(cells(*chunk))
    return [datetime(1970, 1, 1) + timedelta(microseconds=time) for time in collected.finish().tolist()]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").rstrip("\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        "Items, by id\nExported,2024-01-31,,\n\n" + CLEAN.replace("\n008", "\n,,,\n\n008"),
        "sep=;\nID;price;sold;town\n007;1,5;WAHR;Köln\n008;1.200,25;FALSE\n",
        '"id","price","sold","town"\n"007","$1.50","TRUE","Köln"\n"008","$1,200.25","False",""\n',
    ],
)
def test_every_spelling_of_a_table_reads_alike(tmp_path, text):
    (tmp_path / "items.csv").write_bytes(text.encode())
    assert unpacked_items(tmp_path / "items.csv") == ITEMS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_by_name(tmp_path, encoding):
    (path := tmp_path / "items.csv").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match=rf"line {2 if encoding == 'cp1252' else 1}: .*--encoding {encoding}"):
        item_features(path, Known())
    assert unpacked_items(path, dialect=Dialect(encoding)) == ITEMS


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("t.csv", b"", "has no rows"),
        ("t.csv", b"a,b\n", "has no rows"),
        ("t.csv", b"a,a\n1,2\n", "'a' appears twice"),
        ("t.csv", b"a,b\n1,2\n\n1,2,3\n1,2\n1,2\n", "line 4: 3 cells"),
        ("t.csv", b'a,b\n1,2\n1,"2\n3,4\n', "line 3: a quotation mark opens"),
        ("t.csv", b"a,b\nx,2\nTotal,2\n", "line 3.*footer"),
        ("t.csv", b"a,b\nx,1,5\ny,2,5\n", "line 2: 3 cells"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n")[:-9], "not a whole gzip"),
        ("t.jsonl", b'{"a": 1}\n\n{"a": \n', "line 3"),
        ("t.jsonl", b'{"a": 1}\n{"a": NaN}\n', "line 2: JSON has no NaN"),
        ("t.parquet", b"a,b\n", "cannot be read as Parquet"),
        ("t.xlsx", b"a,b\n", "cannot be read as a workbook"),
    ],
)
def test_a_broken_file_is_named(tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{complaint}"):
        Table(tmp_path / name).whole()


@quick
@given(
    st.lists(
        st.lists(st.text('ab1é,;" \n', max_size=6).map(lambda text: f"x{text}x"), min_size=3, max_size=3), min_size=1
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([128, 1 << 20]),
)
def test_what_a_csv_writer_wrote_comes_back_with_its_lines(tmp_path_factory, records, separator, quoting, block):
    path, text, lines = tmp_path_factory.getbasetemp() / "written.csv", io.StringIO(), []
    records = [["1", "2", "3"]] * 9 + records
    for record in [["p", "q", "r"], *records]:
        lines.append(text.getvalue().count("\n") + 1)
        csv.writer(text, delimiter=separator, quoting=quoting).writerow(record)
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_files, "BLOCK_BYTES", block)
        rows = Table(path).whole()
    assert (rows.frame.rows(), rows.lines.tolist()) == (list(map(tuple, records)), lines[1:])


@quick
@given(st.text('a1,;"\t \n\r{}#', max_size=40))
def test_any_text_is_a_table_or_a_clear_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(text)
    try:
        outcome = Table(path).whole().file
    except ValueError as error:
        outcome = str(error)
    assert "any.csv" in outcome


@quick
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from(["", ",", ".", " ", "'"]), st.booleans())
def test_numbers_in_any_convention(cents, group, has_comma):
    mark = "," if group == "." or (has_comma and group != ",") else "."
    spelled = [f"{cent / 100:_.2f}".replace(".", mark).replace("_", group) for cent in cents]
    assert read_numbers(cells(*spelled), "x").to_list() == [cent / 100 for cent in cents]


@quick
@given(
    st.lists(
        st.sampled_from(["1", "-2.5", "1,5", "1.234", "007", "NA", "nan", "inf", "x1", "5%", None]),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([None, ".", ","]),
)
def test_columns_read_together_equal_columns_read_alone(values, decimal):
    def outcome():
        rows = cells(*values, decimal=decimal)
        try:
            return ContextReader().typed(rows.holding(rows.frame.select(a=pl.lit("3"), x="x"))).rows()
        except ValueError as error:
            return str(error)

    together = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contexts, "plain_numbers", lambda *_: {})
        assert together == outcome()


def test_a_table_of_items_packs_as_its_rows_do():
    records = [
        {"a": n / 7, 'size 5"': -n, "kind": "é" * (n % 40), "b": n % 2 or None, "v": [n, 1]} for n in range(2100)
    ]
    assert unpacked_items(pl.DataFrame(records).with_row_index("id")) == dict(enumerate(records))


def test_a_table_is_whole_on_every_pass_whatever_part_of_it_is_kept(tmp_path, monkeypatch):
    pl.DataFrame({"a": range(300), "b": "x"}).write_csv(tmp_path / "t.csv")
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 200)
    for room in (0, 4000, 1 << 20):
        monkeypatch.setattr(tables, "KEPT_BYTES", room)
        (table := Table(tmp_path / "t.csv")).first()
        assert [table.whole().frame["a"].cast(int).to_list() for _ in range(2)] == [list(range(300))] * 2


def test_an_ambiguous_number_is_refused_until_the_mark_is_known():
    with pytest.raises(ValueError, match=r"f.csv, line 3, column 'x': '1,234' .*--decimal"):
        read_numbers(cells("7", "1,234"), "x")
    assert read_numbers(cells("1,234", "1.234", decimal=","), "x").to_list() == [1.234, 1234]
    assert read_numbers(cells("1,234", "NA", "5%", decimal="."), "x").to_list() == [1234, None, 0.05]


@quick
@given(
    st.lists(st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]),
)
def test_times_in_any_convention(moments, pattern):
    assert times([moment.strftime(pattern) for moment in moments]) == [m.replace(microsecond=0) for m in moments]


def test_zones_and_unix_times():
    spelled = ["2024-01-31T11:00:00+02:00", "2024-01-31 09:00 UTC", "1706691600", "1706691600000", "20240131090000"]
    assert {times([text])[0] for text in spelled} == {datetime(2024, 1, 31, 9)}


def test_a_later_row_tells_days_from_months():
    assert times(["01/02/2024"], ["13/02/2024"])[0] == datetime(2024, 2, 1)
    assert times(["01/02/2024"], time_format="month-first") == [datetime(2024, 1, 2)]
    with pytest.raises(ValueError, match=r"line 2, column 'x': '01/02/2024' .*day-first"):
        times(["01/02/2024"], ["03/02/2024"])


def test_windows():
    assert [microseconds(text) // 10**6 for text in ("90s", "1.5h", "7 days")] == [90, 5400, 604_800]
    for text in ("7", "0d", "5ms", "1M"):
        with pytest.raises(ValueError, match="window"):
            microseconds(text)


def test_exports_keep_formulas_from_running(tmp_path):
    frame = pl.DataFrame({"=id": ["=1+1", "@x", "-7", "<script>", None], "score": [-1.5] * 5})
    for name in ("out.csv", "out.jsonl.gz", "out.parquet"):
        assert write_table([frame[:2], frame[2:]], tmp_path / name) == 5
    assert (tmp_path / "out.csv").read_text() == "'=id,score\n'=1+1,-1.5\n'@x,-1.5\n-7,-1.5\n<script>,-1.5\n,-1.5\n"
    assert Table(tmp_path / "out.csv").whole().frame.to_series().equals(frame.to_series())
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)
    assert pl.read_ndjson(tmp_path / "out.jsonl.gz").equals(frame)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_export_leaves_the_earlier_file(tmp_path, name):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise ValueError("midway")

    (tmp_path / name).write_text("earlier")
    with pytest.raises(ValueError, match="midway"):
        write_table(frames(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_read_only_folder_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # The tests may run as root, who can write anywhere.
    with pytest.raises(PermissionError, match=r"out\.csv: the folder .* is read-only"):
        check_target(tmp_path / "out.csv")


def test_a_pattern_names_a_world(tmp_path):
    for day in "12":
        (tmp_path / f"{day}.csv").write_text("x,label\n1,a\n2,b\n")
    assert open_world(str(tmp_path / "*.csv"), {"label": "label"}).rounds == 4


@pytest.mark.parametrize("header", ["", "user friend\n"])
def test_an_edge_list_needs_no_header(tmp_path, header):
    (tmp_path / "edges.txt").write_text(header + "1 2\n3 4\n")
    assert friend_keys(tmp_path / "edges.txt").tolist() == friend_keys([(1, 2), (3, 4)]).tolist()


def test_a_workbook_with_several_sheets(tmp_path):
    import xlsxwriter

    for rows in (9, 2):
        with xlsxwriter.Workbook(tmp_path / f"{rows}.xlsx") as book:
            book.add_worksheet("About").write_column(0, 0, ["Notes", "none"])
            book.add_worksheet("Data").write_column(2, 0, ["id", *range(rows)])
    table = Table(tmp_path / "9.xlsx")
    assert table.whole().lines.tolist() == list(range(4, 13))
    assert "'Data'" in next(iter(table.notes))
    with pytest.raises(ValueError, match="--sheet"):
        Table(tmp_path / "2.xlsx").whole()
    assert len(Table(tmp_path / "2.xlsx", Dialect(sheet="Data")).whole()) == 2


def test_items_and_graphs_name_their_bad_cells(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,friend\n1,2\n3,\n1,4\n")
    with pytest.raises(ValueError, match="line 4, column 'id': '1' is listed twice"):
        item_features(path, Known())
    with pytest.raises(ValueError, match="line 3, column 'friend'"):
        armwise.Bandit("colin", graph=path)


@pytest.mark.parametrize(("name", "label", "rows"), [("adult.data", 15, 32_561), ("shuttle.tst", 10, 14_500)])
def test_tables_without_headers(name, label, rows):
    assert LabelledTable(shared(f"uci/{name}"), label, header=False).rounds == rows
