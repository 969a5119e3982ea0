"""Writing files that appear whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

lazy import numpy as np

from graphcf.errors import UserError

# A sign or @ alone also starts ordinary ids (+4477, -x9, @ann); a call or link makes it code.
_FORMULA = re.compile(r"\s*(=|[-+@].*[(|!])", re.DOTALL)
FORMULA_MARKS = "=(|!"  # Each such text has one of these.


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{name} should be a path, not a {type(value).__name__}.")
    return Path(value)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path beside `target` to write a file or new folder to, then move it into place."""
    draft = target.parent / f".{target.name}.{os.getpid()}.part"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def private(draft: Path) -> Path:
    """Create a file that only its owner can read, for what reveals users' histories."""
    draft.touch(0o600)
    return draft


def write_array(file: Path, array: Any) -> None:
    """As .npy. Given a real file, NumPy would hide why a write fell short."""
    with file.open("wb") as stream:
        np.save(cast(Any, SimpleNamespace(write=stream.write)), array, allow_pickle=False)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, newline="")


def inert(text: str) -> str:
    """Keep a spreadsheet from running a CSV cell as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
