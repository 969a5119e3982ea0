"""Finding the files that a path stands for, and the reader for each."""

import glob
import lzma
import os
import re
import zipfile
import zlib
from compression import zstd
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from graphcf.data.read.columns import OurOutput, Request
from graphcf.data.read.content import read_bytes, to_utf8
from graphcf.data.read.delimited import read_delimited
from graphcf.data.read.frames import read_object, read_parquet
from graphcf.data.read.records import is_json, read_json
from graphcf.data.read.table import Table
from graphcf.errors import UserError, suggest
lazy from graphcf.data.read.workbook import read_workbook

_DATA_FILE = re.compile(
    r"(?i)\.(csv|tsv|tab|txt|dat|data|inter|jsonl?|ndjson|parquet|pq|xlsx|gz|bz2|xz|zst)$|^part-"
)
# What marks a run, a model, a published model, and a report.
_OUR_FOLDERS = (
    ("config.yaml", "metrics.csv"),
    ("manifest.json", "items.json"),
    ("manifest.json", ".publishing.lock"),
    ("report.html", "table.csv"),
)
_NO_MEMORY = re.compile("bad_alloc|Out of memory|Cannot allocate|Failed to launch worker thread")
_PART_NAMES = {
    "path": "train(ing)?",
    "valid_path": "val|valid(ation)?|dev",
    "test_path": "test(ing)?",
}
_HIDDEN = (".", "_", "~$")
_DAMAGE = (
    EOFError,
    UnicodeError,
    lzma.LZMAError,
    zstd.ZstdError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
)


def read_tables(source: object, request: Request) -> list[Table]:
    if not isinstance(source, str | os.PathLike):
        return [read_object(source, request)]
    if not os.fspath(source):
        raise UserError("The path is empty. Name a file, a folder or a pattern such as logs/*.csv.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's own raises on "~$book.xlsx")
    try:
        files, others = _find_files(path)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    root = Path(os.path.commonpath([file.absolute().parent for file in files]))
    names = {file: str(file.absolute().relative_to(root)) for file in files}
    tables, ours = [], []
    for file in files:
        try:
            tables += _read_file(
                file, replace(request, skips_our_output=len(files) > 1), names[file]
            )
        except OurOutput:
            ours.append(file)
    if ours == files:  # Then they are what was meant, as with lists given as candidates.
        tables = [each for file in files for each in _read_file(file, request, names[file])]
        ours = []
    if request.rules > 2 and not (request.is_later or request.mixed_files):
        _require_unsplit({file: names[file] for file in files if file not in ours})
    if not tables:
        if request.is_later:
            return []
        raise UserError(f"Cannot read {path}: it is empty. Export it again.")
    passed_over = [file.name for file in others + ours]
    _check_alike(tables, request.mixed_files)
    if len(files) > 1:
        tables[0].notes.append(f"Files read: {len(files) - len(ours)}")
    if passed_over:
        shown = ", ".join(passed_over[:5])
        tables[0].notes.append(f"Files not read ({len(passed_over)}): {shown}")
    return tables


def _find_files(path: Path) -> tuple[list[Path], list[Path]]:
    """Return the files to read, and those in a folder that are not data."""
    if path.is_dir():
        visible = [
            file
            for file in sorted(path.rglob("*"))
            if file.is_file()
            and not any(part.startswith(_HIDDEN) for part in file.relative_to(path).parts)
        ]
        files = [
            file
            for file in visible
            if _DATA_FILE.search(file.name)
            and file.stem.lower() != "readme"
            and not _is_in_our_folder(file, path)
        ]
        if not files:
            raise UserError(f"The folder {path} has no CSV, TSV, Parquet, JSON or xlsx files.")
        return files, sorted(set(visible) - set(files))
    if path.exists():
        return [path], []
    # Brackets in the name of a folder that exists are no pattern.
    folder = next(parent for parent in path.parents if parent.is_dir())
    found = glob.glob(str(path.relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
    if files := [folder / name for name in sorted(found) if (folder / name).is_file()]:
        return files, []
    nearby = (file.name for file in folder.iterdir()) if folder == path.parent else ()
    raise UserError(f"No file matches {path.absolute()}.{suggest(path.name, nearby)}")


def _is_in_our_folder(file: Path, top: Path) -> bool:
    """Whether it is part of a run, a model or a report below `top`, or lists exported vectors."""
    folders = (top / each for each in file.relative_to(top).parents[:-1])
    is_ids = file.suffix == ".json" and file.with_suffix(".npy").exists()
    return is_ids or any(map(_is_our_folder, folders))


def _is_our_folder(folder: Path) -> bool:
    return any(all((folder / name).exists() for name in names) for names in _OUR_FOLDERS)


def _read_file(path: Path, request: Request, name: str) -> list[Table]:
    try:
        data = read_bytes(path, name)
        if data.startswith(b"PAR1") and (b"\0" in data or name.lower().endswith(".parquet")):
            return [read_parquet(data, request, name)]
        if data.startswith(b"PK\x03\x04"):
            return read_workbook(data, request, name)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise UserError(
                f"Cannot read {name}: it is an xls or password-protected workbook. "
                "Save it as plain xlsx or CSV."
            )
        data = to_utf8(data, request.encoding, name)
        if not data or data.isspace():
            return []
        return [(read_json if is_json(data, name) else read_delimited)(data, request, name)]
    except (OSError, *_DAMAGE) as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise MemoryError(f"Reading {name} takes more than is free.") from error
        if isinstance(error, OSError) and error.strerror:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from error
        raise UserError(
            f"Cannot read {name}: it is damaged or cut short ({str(error).strip()}). "
            "Copy or export it again."
        ) from error


def _require_unsplit(names: dict[Path, str]) -> None:
    """Files that are the parts of a given split must not be mixed and split again."""
    parts: dict[str, Path] = {}
    for file, name in names.items():
        for key, words in _PART_NAMES.items():
            if re.search(rf"(?i)(?<![a-z])({words})(?![a-z])", name):
                parts.setdefault(key, file)
    if "path" in parts and len(set(parts.values())) > 1:
        settings = " ".join(f"data.{key}={parts[key]}" for key in _PART_NAMES if key in parts)
        raise UserError(
            f"These files look like the parts of a split. To keep it, set {settings}\n"
            "To merge them and split anew, set data.mixed_files=true."
        )


def _check_alike(tables: list[Table], mixed: bool) -> None:
    """Only their columns keep a table of users, or of wishes, from passing for more of a log."""
    shapes = {None if mixed and table.labels else table.shape: table.name for table in tables}
    if len(shapes) > 1:
        first, second, *_ = shapes.values()
        raise UserError(
            f"{first} and {second} have different columns. Name one file, or match only the log "
            "with a pattern such as 'logs/sales-*.csv'. If all are parts of one log and have "
            "headers, set data.mixed_files=true."
        )
