import gzip
import io
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from graphcf.data.log import Dropped
from graphcf.data.read import content, read_log
from graphcf.errors import UserError

DAY = datetime(2024, 3, 14, tzinfo=UTC)
COLUMNS = {"Customer": [12345678901.0, None, 7.0], "sku": ["007", "x", "NA"], "date": [DAY] * 3}


def parquet():
    sink = io.BytesIO()
    pq.write_table(pa.table(COLUMNS), sink)
    return sink.getvalue()


def workbook(stray_cell=None, **sheets):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if stray_cell:
        book.active[stray_cell] = book.active["A1"] = "x"
    book.save(sink)
    return sink.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda write: pa.table(COLUMNS),
        lambda write: pd.DataFrame(COLUMNS).astype({"sku": "category"}),
        lambda write: pl.DataFrame(COLUMNS).cast({"sku": pl.Categorical}),
        lambda write: pl.DataFrame(COLUMNS),
        lambda write: write(parquet(), "log.parquet"),
    ],
)
def test_typed_columns(write, pairs, make):
    log = read_log(make(write), need_time=True)
    assert pairs(log) == [("12345678901", "007"), ("7", "NA")]
    assert log.times.tolist() == [DAY.timestamp()] * 2
    assert [(each.reason, each.rows) for each in log.dropped] == [("no user id", 1)]


def test_pandas_frame_with_mixed_ids_and_no_names(pairs):
    frame = pd.DataFrame([[1, "a"], ["b", 2.0], ["c", None]])
    assert pairs(read_log(frame)) == [("1", "a"), ("b", "2")]


def test_sparse_matrix(pairs):
    matrix = scipy.sparse.csr_array(([5, 0, 2], ([0, 1, 10], [2, 1, 0])))
    log = read_log(matrix, need_rating=True)
    assert pairs(log) == [("0", "2"), ("1", "1"), ("10", "0")]
    assert log.ratings.tolist() == [5, 0, 2]
    assert pairs(read_log(matrix)) == [("0", "2"), ("10", "0")]


def test_workbook(write, pairs):
    header, day = [None, "user", "item", "date"], DAY.replace(tzinfo=None)
    data = workbook(
        Notes=[["Read me"]],
        March=[[], header, [None, 17850, "007", day], [], [None, None, "x", day]],
        April=[header, [None, "Zoë", 1.5, day]],
    )
    log = read_log(write(data, "log.xlsx"), need_time=True)
    assert pairs(log) == [("17850", "007"), ("Zoë", "1.5")]
    assert log.times.tolist() == [DAY.timestamp()] * 2
    assert log.dropped == [Dropped("no user id", 1, "row 5 of sheet 'March' of log.xlsx")]
    assert "Sheets of log.xlsx not read: Notes" in log.notes


def test_folders_globs_and_awkward_paths(write, pairs):
    folder = write("user,item\na,x\n", "Zoë's [2024] logs/a[1].csv").parent
    write("item,user\ny,b\nz,\n", folder / "a1.csv")
    for other in ("README.txt", "_SUCCESS", "chart.png", "empty.csv"):
        write("" if other == "empty.csv" else "?", folder / other)
    for source in (folder, f"{folder}/*.csv"):
        log = read_log(source)
        assert pairs(log) == [("b", "y"), ("a", "x")]
        assert log.dropped == [Dropped("no user id", 1, "line 3 of a1.csv")]
    assert pairs(read_log(folder / "a[1].csv")) == [("a", "x")]
    with pytest.raises(UserError, match=r"No file matches .* Did you mean 'a1\.csv'"):
        read_log(folder / "a2.csv")


def test_unlike_files_without_headers_are_refused(write):
    write("1::2::5\n", "ratings.dat")
    with pytest.raises(UserError, match="different columns"):
        read_log(write("1::F::1::10\n", "users.dat").parent)


@pytest.mark.parametrize("text", ["", "\n \n", "user,item,rating,time\n"])
def test_empty(write, pairs, text):
    with pytest.raises(UserError, match=r"it is empty|no rows of data"):
        read_log(write(text))
    assert pairs(read_log(write(text), is_later=True, need_rating=True, need_time=True)) == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gzip.compress(b"user,item\n1,2\n")[:-6], "damaged or cut short"),
        (lambda: parquet()[:-20], "damaged or cut short"),
        (lambda: workbook()[:-200], "damaged or cut short"),
        (lambda: "user,item\né,é".encode()[:-1], "cut short"),
        (lambda: bytes(range(256)) * 8, "binary"),
        (lambda: bytes(4096), "binary"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(99), "xls or password"),
        (lambda: workbook(stray_cell="XFD1048576"), "stray cells"),
    ],
)
def test_bad_files(write, make, message):
    with pytest.raises(UserError, match=message):
        read_log(write(make()))


def test_files_that_expand_enormously(write, monkeypatch):
    monkeypatch.setattr(content, "_ALWAYS_UNPACKED", content.MB)
    filler, archive = b"1,2\n" * content.MB, io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", filler)
    for data in (gzip.compress(filler), archive.getvalue()):
        with pytest.raises(UserError, match="expands"):
            read_log(write(data))


def test_other_objects_are_refused():
    with pytest.raises(UserError, match="from a list"):
        read_log([("a", "x")])


def test_imports_stay_light(write):
    script = (
        "import sys; from graphcf.data.read import read_log\n"
        "assert 'pyarrow' not in sys.modules\n"
        "read_log(sys.argv[1], need_rating=True); read_log(sys.argv[2])\n"
        "assert not {'pandas', 'python_calamine'} & set(sys.modules)"
    )
    paths = write("user,item,rating\na,x,1\n"), write("0 1 2\n1 3\n", "lists.txt")
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
