"""Quotes that Arrow would misread without a word: after a space, inside text, or never closed."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from graphcf.data.read.arrays import as_one_value

_MOST_LINES = 1000  # of one row


def mend_quotes(data: bytes, separator: str) -> tuple[bytes, list[int]]:
    """Put each row on its first line, with sound quotes. A stray one costs only its own line."""
    if b'"' not in data:
        return data, []
    mark = rf"\x{ord(separator):02x}"
    plain, quoted = rf' *(?:[^" {mark}\n][^{mark}\n]*)?', r'"(?:[^"\n]|"")*"'
    sound = rf"\A(?:(?:{quoted}|{plain})[{mark}\n])*(?:{quoted}|{plain})\z"
    whole = as_one_value(data, pa.large_binary())
    if pc.match_substring_regex(whole, sound)[0].as_py():
        return data, []
    # A cell in quotes, which may span lines; or one whose paired quotes are part of its text.
    as_typed = rf'(?:"[^"{mark}\n]*")+[^{mark}\n]*|(?!")[^{mark}\n]*'
    cell = re.compile(rf' *+(?:"((?:[^"]|"")*+)" *|({as_typed}))({mark}|\Z)')
    lines, strays = data.decode().split("\n"), []
    is_sound = pc.match_substring_regex(pc.split_pattern(whole, "\n").flatten(), sound)
    for at in pc.indices_nonzero(pc.invert(is_sound)).to_pylist():
        cells, end = _cells(lines[at], cell), at + 1
        while cells is None and end < min(at + _MOST_LINES, len(lines)):
            end += 1
            if '"' in lines[end - 1]:
                cells = _cells("\n".join(lines[at:end]), cell)
                if lines[end - 1].count('"') % 2:
                    break
        # Between two stray quotes, every line has a whole row's separators.
        counts = {line.count(separator) for line in lines[at:end] if line.strip()}
        if cells is None or (end > at + 1 and len(counts) == 1 and min(counts) >= len(cells) - 1):
            lines[at] = ""
            strays.append(at + 1)
        elif lines[at]:
            texts = (text.replace('"', '""').replace("\n", " ") for text in cells)
            lines[at:end] = [separator.join(f'"{text}"' for text in texts), *[""] * (end - at - 1)]
    return "\n".join(lines).encode(), strays


def _cells(row: str, cell: re.Pattern) -> list[str] | None:
    cells, at = [], 0
    while match := cell.match(row, at):
        cells.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        if not match[3]:
            return cells
        at = match.end()
    return None
