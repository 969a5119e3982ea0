"""Getting a file's bytes, and its text as UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from compression import zstd
from pathlib import Path
from typing import Any

from graphcf.errors import UserError

MB = 1 << 20
MOST_BYTES = 16_384 * MB
_ALWAYS_UNPACKED = 128 * MB
_MOST_EXPANSION = 100
_PACKINGS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip,
    rb"BZh\d1AY&SY": bz2,
    rb"\xfd7zXZ\x00": lzma,
    rb"\x28\xb5\x2f\xfd": zstd,
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# No text holds this character. It stands for bytes that do not decode, until a cell is used.
UNDECODED = "\uffff"
codecs.register_error("graphcf", lambda error: (UNDECODED, error.end))


def check_unpacked_size(unpacked: int, packed: int, name: str) -> None:
    if unpacked > min(max(_ALWAYS_UNPACKED, _MOST_EXPANSION * packed), MOST_BYTES):
        raise UserError(
            f"Cannot read {name}: it expands from {packed / MB:.1f} MB to over "
            f"{unpacked // MB} MB. If it is genuine, unpack it or save it as CSV first."
        )


def read_bytes(path: Path, name: str) -> bytes:
    """Return the file's content, unpacked if it is compressed."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"Cannot read {name}: it is over {MOST_BYTES >> 30} GB. Split it.")
    data = path.read_bytes()
    packing = next((each for mark, each in _PACKINGS.items() if re.match(mark, data)), None)
    if packing is None:
        return data
    unpacked = io.BytesIO()
    with packing.open(io.BytesIO(data)) as stream:
        while unpacked.write(stream.read(16 * MB)):
            check_unpacked_size(unpacked.tell(), len(data), name)
    return unpacked.getvalue()


def to_utf8(data: bytes, encoding: str | None, name: str) -> bytes:
    """Return UTF-8 with plain line ends. A byte-order mark comes before the setting."""
    encoding = next((_MARKS[mark] for mark in _MARKS if data.startswith(mark)), encoding or "utf-8")
    if encoding != "utf-8" or not data.isascii() or b"\r" in data:  # Otherwise it would be a copy.
        try:
            text, recoded = io.TextIOWrapper(io.BytesIO(data), encoding, "graphcf"), io.BytesIO()
            recoded.writelines(piece.encode() for piece in iter(lambda: text.read(MB), ""))
            data = recoded.getvalue()
        except (LookupError, UnicodeError) as error:
            raise UserError(
                f"Cannot read {name} as {encoding}: {error}. Correct data.encoding=."
            ) from error
    if len(re.findall(rb"[\0-\x08\x0e-\x1a]", data[:8192])) > 2 + len(data[:8192]) // 30:
        raise UserError(
            f"Cannot read {name}: it is binary, or UTF-16 without a byte-order mark. Save it as "
            "CSV, Parquet or xlsx, or set data.encoding=utf-16-le."
        )
    return data
