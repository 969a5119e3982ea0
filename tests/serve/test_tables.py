import csv
import io
from pathlib import Path

import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from graphcf.output import inert
from graphcf.serve.tables import write_tables

TEXTS = st.text(st.sampled_from('a1é ,"\r\n=+-@(|!\t'), max_size=6) | st.none()


@given(st.lists(st.tuples(TEXTS, st.integers(0, 99), TEXTS)))
@example([("=1", 0, '"'), ("a\rb", 1, None), (" +f(", 2, "-a|b")])
def test_a_csv_reads_back_as_written(rows):
    schema = pa.schema({"user": pa.string(), "rank": pa.int64(), "item": pa.string()})
    table = pa.Table.from_pylist([dict(zip(schema.names, r, strict=True)) for r in rows], schema)
    write_tables([table[:1], table[1:]], Path("out.csv"))
    read = list(csv.reader(io.StringIO(Path("out.csv").read_bytes().decode(), newline="")))
    assert read == [schema.names, *([inert(a or ""), str(n), inert(b or "")] for a, n, b in rows)]
