"""A run folder's config: it says which job the folder belongs to."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from graphcf.errors import UserError
from graphcf.experiment.config import Config
from graphcf.output import write_text
from graphcf.reports.settings import separate

_PRODUCTS = ("checkpoints", "model", "result.json", "metrics.csv")


def read_config(folder: Path) -> Config:
    try:
        config = yaml.safe_load((folder / "config.yaml").read_bytes())
        if {"name", "model", "data", "trainer"} <= set(config):
            return dict(config)
    except (OSError, yaml.YAMLError, TypeError):
        pass
    raise UserError(f"{folder} is not a run folder: it has no readable config.yaml of graphcf's.")


def same_job(one: Config, other: Config) -> bool:
    """Hardware and logging may differ."""
    return separate(one) == separate(other) and all(one[k] == other[k] for k in ("name", "seed"))


@contextmanager
def claimed(folder: Path, config: Config) -> Iterator[None]:
    """Write the config, unless that takes the folder from anything else. Undo that on a refusal."""
    file = folder / "config.yaml"
    is_new = not file.exists()
    if _has_products(folder) if is_new else not same_job(read_config(folder), config):
        raise UserError(f"{folder} holds another run or other files. Choose another folder.")
    if not (folder / "result.json").exists():
        write_text(file, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    try:
        yield
    except UserError:
        if is_new and not _has_products(folder):
            file.unlink()
            (folder / ".lock").unlink(missing_ok=True)
        raise


def _has_products(folder: Path) -> bool:
    return any((folder / name).exists() for name in _PRODUCTS)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer, and clear the drafts that a killed one left."""
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another process is training in {folder}.") from None
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}.") from error
    with lock:
        for draft in [*folder.glob(".*.part"), *folder.glob("checkpoints/.*.part")]:
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()
        yield
