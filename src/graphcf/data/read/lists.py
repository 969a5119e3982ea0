"""LightGCN's lists: a user and then that user's items on each line."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphcf.data.read.arrays import as_one_value, to_arrow, to_numpy
from graphcf.data.read.columns import Request, has_digit
from graphcf.data.read.table import HEAD_ROWS, Table
from graphcf.errors import UserError


def is_lists(sample: bytes, separator: str, name: str) -> bool:
    """Tell lists from a table without a header, and refuse what could be either."""
    text = sample.decode()
    is_spaced = separator not in ("\t", "::", ";", ",", "|")
    lines = (line for line in text.split("\n") if line.strip())
    rows = [line.split() if is_spaced else line.rstrip().split(separator) for line in lines]
    widths = Counter(map(len, rows))
    if max(widths, default=0) <= 2 and (not is_spaced or len(widths) <= 1):
        # "user<TAB>item item item" is a list too, unless the spaces are inside one id.
        spaced_numbers = (row[-1].split() for row in rows)
        if not any(len(ids) > 2 and all(map(str.isdecimal, ids)) for ids in spaced_numbers):
            return False
    else:
        is_even = max(widths.values()) > 0.8 * len(rows)
        users_repeat = len({row[0] for row in rows}) < len(rows)
        if is_even and (users_repeat or not is_spaced):
            return False
        if not is_spaced and (users_repeat or len(widths) < 3):
            return False
        are_ids = all(has_digit(cell) for row in rows[:HEAD_ROWS] for cell in row)
        if is_spaced and are_ids and not is_even and not users_repeat:
            return True
    raise UserError(
        f"Cannot tell how {name} is laid out. Set data.format=table if a line is one interaction "
        "(user, item, rating, time), or data.format=lists if it is a user and that user's items, "
        "separated by spaces or tabs."
    )


def read_lists(data: bytes, request: Request, name: str) -> Table:
    for role, chosen in request.chosen.items():
        if (chosen is not None and not request.is_later) or role in request.needed[2:]:
            raise UserError(
                f"Cannot take a {role} column from {name}: it holds lists of items. Use settings "
                f"that need no {role} column, or set data.format=table if it is a table."
            )
    lines = pc.split_pattern(as_one_value(data, pa.large_string()), "\n").flatten()
    lines = pc.ascii_trim_whitespace(lines)
    words = pc.ascii_split_whitespace(lines)
    starts = to_numpy(words.offsets)
    item_counts = np.diff(starts) - 1
    is_item = np.ones(starts[-1], bool)
    is_item[starts[:-1]] = False
    ids = words.flatten().cast(pa.string())
    columns = {
        "user": pa.chunked_array([ids.take(to_arrow(np.repeat(starts[:-1], item_counts)))]),
        "item": pa.chunked_array([ids.take(to_arrow(np.flatnonzero(is_item)))]),
    }
    line_numbers = np.repeat(np.arange(1, len(lines) + 1, dtype=np.int32), item_counts)
    notes = ["Lists: a user and then that user's items on each line"]
    if alone := np.count_nonzero((item_counts == 0) & (to_numpy(pc.binary_length(lines)) > 0)):
        notes.append(f"Lines with a user and no item: {alone}")
    return Table(name, columns, line_numbers, notes=notes)
