"""Getting a file's bytes, and its text as UTF-8."""

import codecs
import gzip
import io
from collections import deque
from pathlib import Path

from graphcf.errors import UserError

MB = 1 << 20
MOST_BYTES = 16_384 * MB
_ALWAYS_UNPACKED = 128 * MB
_MOST_EXPANSION = 100
# Ids hold too little prose to choose among code pages: "São João" would pass for Japanese.
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def check_unpacked_size(unpacked: int, packed: int, name: str) -> None:
    if unpacked > min(max(_ALWAYS_UNPACKED, _MOST_EXPANSION * packed), MOST_BYTES):
        raise UserError(
            f"Cannot read {name}: it expands from {packed / MB:.1f} MB to over "
            f"{unpacked // MB} MB. If it is genuine, unpack it or save it as CSV first."
        )


def read_bytes(path: Path, name: str) -> bytes:
    """Return the file's content, unpacked if it is gzip."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"Cannot read {name}: it is over {MOST_BYTES >> 30} GB. Split it.")
    data = path.read_bytes()
    if not data.startswith(b"\x1f\x8b"):
        return data
    unpacked = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as stream:
        while unpacked.write(stream.read(16 * MB)):
            check_unpacked_size(unpacked.tell(), len(data), name)
    return unpacked.getvalue()


def to_utf8(data: bytes, encoding: str | None, name: str) -> tuple[bytes, list[str]]:
    """Return UTF-8 with plain line ends, and a note if the encoding is a guess."""
    notes = []
    if encoding is None and not _is_utf8(data, name):
        from charset_normalizer import from_bytes

        guess = from_bytes(data, cp_isolation=_ENCODINGS).best()
        if guess is None:
            raise UserError(
                f"Cannot read {name}: it is binary, or text in an unknown encoding. "
                "Save it as UTF-8 CSV, or set data.encoding=."
            )
        encoding = guess.encoding
        notes.append(f"Text read as {encoding}; set data.encoding= if letters look wrong")
    if encoding is not None:
        try:
            data = data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise UserError(
                f"Cannot read {name} as {encoding}: {error}. Correct data.encoding=."
            ) from error
    if _is_binary(data):
        raise UserError(f"Cannot read {name}: it is binary. Save it as CSV, Parquet or xlsx.")
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data, notes


def _is_binary(data: bytes) -> bool:
    head = data[:MB]
    return head.count(0) > 2 + len(head) // 5


def _is_utf8(data: bytes, name: str) -> bool:
    if _is_binary(data):  # such as UTF-16 without a byte-order mark
        return False
    try:
        pieces = (data[start : start + MB] for start in range(0, len(data), MB))
        deque(codecs.iterdecode(pieces, "utf-8"), maxlen=0)
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data" and not data[:-3].isascii():
            raise UserError(f"Cannot read {name}: it is cut short. Copy it again.") from error
        return False
    return True
