import csv
import gzip
import io
import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from graphcf.data.log import Dropped
from graphcf.data.read import read_ids, read_log, read_names
from graphcf.errors import UserError

EXPECTED = [("Zoë", "007"), ("NA", "7"), ("Zoë", "1e5")]
PLAIN = "user,item\nZoë,007\nNA,7\nZoë,1e5\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\n\n"),
        PLAIN.replace("\n", "\n  \n"),
        PLAIN.replace("\n", ",\n"),
        *(PLAIN.replace(",", mark) for mark in (";", "\t", "|", "::", " ", "   ", " , ")),
        *(PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")),
        gzip.compress(PLAIN.encode(), mtime=0),
        "user,item\nZoë,007,\nNA,7,\nZoë,1e5,\n",
        "user,item,\nZoë,007\nNA,7\nZoë,1e5\n",
        '"user", "item"\n"Zoë", "007"\n"NA", "7"\n"Zoë", "1e5"\n',
        "Description,StockCode,Customer ID\nx,007,Zoë\ny,7,NA\nz,1e5,Zoë\n",
        "product,product_id,customer\nx,007,Zoë\ny,7,NA\nz,1e5,Zoë\n",
        "user_id:token\titem_id:token\nZoë\t007\nNA\t7\nZoë\t1e5\n",
        "Zoë,007,good; cheap\nNA,7,bad; dear\nZoë,1e5,fine\n",
        "Zoë;007;4,5\nNA;7;3,5\nZoë;1e5;1,5\n",
        "Zoë::007::x\nNA::7::y\nZoë::1e5::z\n",
        '{"user":"Zoë","item":"007"}\n{"item":7.0,"user":"NA"}\n{"user":"Zoë","item":"1e5"}',
        json.dumps([{"userId": user, "sku": item} for user, item in EXPECTED], indent=1),
    ],
)
def test_forms(write, pairs, content):
    log = read_log(write(content))
    assert pairs(log) == EXPECTED
    assert log.dropped == []


IDS = st.text('ab07 ,;|:."\té日😀', min_size=1, max_size=6).map(str.strip).filter(bool)


@seed(0)
@settings(max_examples=120, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(IDS, IDS, st.integers(1, 5)), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\n \n"]),
)
def test_round_trip(tmp_path_factory, pairs, rows, separator, quoting, line_end):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([("user", "item", "rating"), *rows])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(text.getvalue().replace("\n", line_end).encode())
    log = read_log(path, need_rating=True)
    assert pairs(log) == [row[:2] for row in rows]
    assert log.ratings.tolist() == [row[2] for row in rows]


def test_every_dropped_row_is_counted_at_its_line(write, pairs):
    lines = [
        "Sales by customer, by product",
        "",
        "user,item,note",
        'a,x,"two',
        'lines"',
        "b,y",
        'c,"open,',
        'd,"Heroes" DVD,',
        ",x,",
        "user,item,note",
        'e,12" pizza,',
        "f,y,1,2",
        "Total,17,",
    ]
    log = read_log(write("\n".join(lines)))
    assert pairs(log) == [("a", "x"), ("d", '"Heroes" DVD'), ("e", '12" pizza')]
    assert log.dropped == [
        Dropped("above the header", 1, "line 1 of log.csv"),
        Dropped("not 3 cells", 2, "line 6 of log.csv"),
        Dropped("a stray quote", 1, "line 7 of log.csv"),
        Dropped("no user id", 1, "line 9 of log.csv"),
        Dropped("a repeat of the header", 1, "line 10 of log.csv"),
        Dropped("a row of totals", 1, "line 13 of log.csv"),
    ]
    assert log.notes[0] == "Columns: user=user, item=item"


@pytest.mark.parametrize("closing", ['c,z",3', 'c,z,3"'])
def test_two_stray_quotes_do_not_swallow_the_rows_between(write, pairs, closing):
    log = read_log(write(f'user,item,n\na,"x,1\nb,y,2\n{closing}\n'))
    assert [user for user, _ in pairs(log)] == ["b", "c"]
    assert log.dropped == [Dropped("a stray quote", 1, "line 2 of log.csv")]


def test_blank_lines_count_towards_line_numbers(write):
    log = read_log(write("\nuser,item\n\na,x\n\n\nb,\nc,y"))
    assert log.dropped == [Dropped("no item id", 1, "line 7 of log.csv")]


def test_bad_json_lines_are_counted(write, pairs):
    log = read_log(write('{"user":1,"item":2}\n\n{"user":1}\n{"user":1,"item":[2]}\n{"user":3,'))
    assert pairs(log) == [("1", "2")]
    assert {each.first[:6] for each in log.dropped} == {"line 3", "line 4", "line 5"}


def test_columns_by_name_or_position(write, pairs):
    path = write("Ware,Kunde\nx1,7\nx2,8\n")
    for user, item in [("KUNDE", "ware"), (1, 0), ("1", "0")]:
        assert pairs(read_log(path, user=user, item=item)) == [("7", "x1"), ("8", "x2")]
    with pytest.raises(UserError, match=r"columns are: Ware, Kunde\. Set data.user="):
        read_log(path)
    with pytest.raises(UserError, match=r"no column 'Wares'\. Did you mean 'Ware'.*data\.rating="):
        read_log(path, user=1, item=0, rating="Wares")


def test_an_id_like_a_column_name_is_no_header(write, pairs):
    assert pairs(read_log(write("ann,book,5\nbob,game,4\n"))) == [("ann", "book"), ("bob", "game")]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("user_id,customer_id,item\n1,2,3\n", {}, "more than one user column"),
        ("1,2\n", {"user": 1}, "both the user and the item"),
        ("1,2\n", {"item": -1}, "no column '-1'"),
        ("1,2,5\n", {"need_time": True}, "no header and 3 columns. Set data.time="),
        ("0 1 2\n1 3 4\n", {}, "data.format=table.*data.format=lists"),
        ("0,1,2,3\n1,3\n2,4,5\n", {}, "data.format=table.*data.format=lists"),
        ("0\t1 2 3\n1\t3\n", {}, "data.format=table.*data.format=lists"),
        ("0 1 2\n1 3\n", {"need_rating": True}, "rating column"),
        (PLAIN, {"format": "list"}, "Did you mean 'lists'"),
        (PLAIN, {"encoding": "klingon"}, "data.encoding="),
    ],
)
def test_unclear_input_is_refused(write, content, options, message):
    with pytest.raises(UserError, match=message):
        read_log(write(content), **options)


def test_named_encoding(write, pairs):
    path = write("user,item\nЮля,чай\n".encode("cp1251"))
    assert pairs(read_log(path, encoding="cp1251")) == [("Юля", "чай")]


def test_lists(write, pairs):
    path = write("0 1 02 \n\n1\n2  3\n")
    assert pairs(read_log(path)) == [("0", "1"), ("0", "02"), ("2", "3")]
    even = write("0 1 2\n1 3 4\n")
    assert pairs(read_log(even, format="lists")) == [("0", "1"), ("0", "2"), ("1", "3"), ("1", "4")]
    assert pairs(read_log(even, format="table")) == [("0", "1"), ("1", "3")]
    assert pairs(read_log(write("0 1 5\n0 3 4\n"))) == [("0", "1"), ("0", "3")]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("007\n\n 7 \n007\n", ["007", "7"]),
        ("Item ID\n007\na,b\n", ["007", "a,b"]),
        ("book\nblue shirt\na,b\nitem\n", ["book", "blue shirt", "a,b", "item"]),
        ('"a,b"\n"c"\n', ["a,b", "c"]),
        ("why,sku\nold,007\n", ["007"]),
        ("007;old\n7;sold out\n", ["007", "7"]),
        ("ref,why\n007,old\n", ["007"]),
        ("item\n", []),
    ],
)
def test_read_ids(write, content, ids):
    assert read_ids(write(content)) == ids


@pytest.mark.parametrize("content", ["1,2,3\n", "item,why\n1,old\n2\n3,old\n"])
def test_read_ids_loses_nothing_silently(write, content):
    with pytest.raises(UserError):
        read_ids(write(content))


@pytest.mark.parametrize(
    "content",
    [
        "1::Été, L' (1995)::Drama\n02::B: C::Comedy|War\n",
        'price,Title,movieId\n3,"Été, L\' (1995)",1\n4,B: C,02\n5,,3\n',
        "id\tdescription\n1\tÉté, L' (1995)\n02\tB: C\n",
    ],
)
def test_read_names(write, content):
    assert dict(read_names(write(content))) == {"1": "Été, L' (1995)", "02": "B: C"}


def test_a_cell_of_two_lines_with_as_many_separators_on_each(write, pairs):
    log = read_log(write('user,note,item\na,"one\ntwo",x\n\nb,,\n'))
    assert pairs(log) == [("a", "x")] and log.dropped[0].first == "line 5 of log.csv"
