"""JSON lines, and JSON arrays of the same objects."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice

from graphcf.data.ids import cell_text
from graphcf.data.read.columns import OurOutput, Request
from graphcf.data.read.table import HEAD_ROWS, Layout, Table, from_rows
from graphcf.errors import UserError

_RECORDS_WITH_KEYS = 10_000


def is_json(data: bytes, name: str) -> bool:
    return bool(
        re.match(rb'\s*(\[\s*)?\{\s*"', data)
        or re.search(r"(?i)\.(nd)?jsonl?(\.(gz|bz2|xz|zst))?$", name)
    )


def read_json(data: bytes, request: Request, name: str) -> Table:
    if request.skips_our_output and data.startswith(b'{\n  "test": {'):  # `graphcf evaluate`'s
        raise OurOutput
    is_array = re.match(rb"\s*\[", data)
    records = _array(data, name) if is_array else _lines(data)
    head = list(islice(records, _RECORDS_WITH_KEYS))
    keys = list({key: 0 for _, record in head if isinstance(record, dict) for key in record})
    if not keys and head:
        raise UserError(
            f"Cannot read {name} as JSON lines. "
            'Put one object on each line, such as {"user": "ann", "item": "tea"}.'
        )
    keys = keys or list(request.needed)
    first = [record for _, record in head[:HEAD_ROWS] if isinstance(record, dict)]
    positions, dated = request.layout(
        keys, len(keys), name, lambda at: (cell_text(each.get(keys[at])) for each in first)
    )
    used, rows, bad_rows = [keys[at] for at in positions.values()], [], []
    for number, record in chain(head, records):
        values = [record.get(key) for key in used] if isinstance(record, dict) else None
        if values is None:
            bad_rows.append((number, "not a JSON object"))
        elif any(
            isinstance(value, list | dict) for value in values[: 1 if request.with_rest else 2]
        ):
            bad_rows.append((number, "a list or object in place of an id"))
        else:
            rows.append((number, [_cell(value) for value in values]))
    layout = Layout(used + keys, len(used), {role: at for at, role in enumerate(positions)}, dated)
    return from_rows(rows, layout, name, "record" if is_array else "line", bad_rows)


def _cell(value: object) -> str:
    return "|".join(map(cell_text, value)) if isinstance(value, list) else cell_text(value)


def _array(data: bytes, name: str) -> Iterator[tuple[int, object]]:
    try:
        return enumerate(json.loads(data), 1)
    except (ValueError, RecursionError) as error:
        raise UserError(f"Cannot read {name} as JSON: {error}. Export it again.") from error


def _lines(data: bytes) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(io.BytesIO(data), 1):
        if not line.isspace():
            try:
                yield number, json.loads(line.decode())
            except ValueError, RecursionError:
                yield number, None
