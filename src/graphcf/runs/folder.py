"""A run folder's files. Its config says which job it belongs to, and its result comes last."""

import csv
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as CompressionError

import numpy as np
import yaml
from filelock import FileLock, Timeout

from graphcf.errors import UserError
from graphcf.output import atomic, write_text
from graphcf.runs.identity import Config, same_job
from graphcf.scoring.store import SavedModel

RESULT_FORMAT = 1
_DAMAGE = (
    *(OSError, EOFError, ValueError, TypeError, KeyError, AttributeError),
    *(BadZipFile, CompressionError, csv.Error, yaml.YAMLError),
)


def _part(name: str) -> Any:
    return property(lambda run: run.path / name)


@dataclass(frozen=True, order=True)
class RunFolder:
    """docs/architecture.md says what each file holds."""

    path: Path

    config_file = _part("config.yaml")
    result_file = _part("result.json")
    curves_file = _part("metrics.csv")
    error_file = _part("error.txt")
    checkpoint = _part("checkpoints/last.ckpt")
    refit_checkpoint = _part("checkpoints/refit.ckpt")
    model = _part("model")

    def __str__(self) -> str:
        return str(self.path)

    @property
    def is_started(self) -> bool:
        return self.config_file.exists()

    @property
    def is_finished(self) -> bool:
        return self.result_file.exists()

    def config(self) -> Config:
        try:
            config = yaml.safe_load(self.config_file.read_bytes())
            if {"name", "model", "data", "trainer"} <= set(config):
                return dict(config)
        except _DAMAGE:
            pass
        raise UserError(
            f"{self} is not a run folder: its config.yaml is missing, damaged or not graphcf's."
        )

    def result(self) -> dict[str, Any]:
        with reading(self.result_file) as path:
            result = json.loads(path.read_bytes())
            if result["format"] > RESULT_FORMAT:
                raise UserError(
                    f"{path} has format {result['format']}, from a newer graphcf. "
                    "Upgrade to read it."
                )
            return dict(result)

    def finish(
        self, model: SavedModel, arrays: Mapping[str, Mapping[str, Any]], result: dict[str, Any]
    ) -> None:
        """Write each group of arrays as NAME.npz, then the model, then the result."""
        for name, group in arrays.items():
            with atomic(self.path / f"{name}.npz") as draft, draft.open("wb") as stream:
                np.savez(stream, allow_pickle=False, **group)
        # A kill can come between the model and the result.
        shutil.rmtree(self.model, ignore_errors=True)
        model.write(self.model)
        write_text(self.result_file, json.dumps({"format": RESULT_FORMAT} | result, indent=2))

    @contextmanager
    def claimed(self, config: Config) -> Iterator[None]:
        """Write the config, unless the folder holds anything else. A refusal undoes that."""
        is_new = not self.is_started
        if self._has_products() if is_new else not same_job(self.config(), config):
            raise UserError(f"{self} holds another run or other files. Choose another folder.")
        if not self.is_finished:
            text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
            write_text(self.config_file, text)
        try:
            yield
        except UserError:
            if is_new and not self._has_products():
                self.config_file.unlink()
                (self.path / ".lock").unlink(missing_ok=True)
            raise

    def _has_products(self) -> bool:
        products = self.checkpoint.parent, self.model, self.result_file, self.curves_file
        return any(each.exists() for each in products)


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


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except UserError:
        raise
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "it is damaged"
        raise UserError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or cause}. "
            "Train that run again, or move its folder away."
        ) from error
