"""One writer for each folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from graphcf.errors import UserError

OWNER = ".lock"
# The first of a job's own ranks holds this, since it can outlive the process that started it.
FIRST_RANK = ".rank.lock"
_PATIENCE = 0.3  # seconds; `is_busy` holds a lock for a moment


class Busy(UserError):
    """Another process is at work in the folder."""


def is_busy(folder: Path, names: tuple[str, ...] = (OWNER, FIRST_RANK)) -> bool:
    try:
        for file in filter(Path.exists, (folder / name for name in names)):
            with FileLock(file, timeout=0):
                pass
    except Timeout:
        return True
    return False


@contextmanager
def locked(folder: Path, name: str = OWNER) -> Iterator[None]:
    """Be the only writer, and clear the drafts that a killed one left."""
    busy = Busy(f"Another process is training in {folder}.")
    try:
        lock = FileLock(folder / name).acquire(timeout=_PATIENCE)
    except Timeout:
        raise busy from None
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}.") from error
    with lock:
        if name == OWNER and is_busy(folder, (FIRST_RANK,)):
            raise busy
        for draft in [*folder.glob(".*.part"), *folder.glob("checkpoints/.*.part")]:
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
        yield
