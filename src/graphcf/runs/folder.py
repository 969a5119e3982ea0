"""A run folder's files. Its config says which job it belongs to, and its result comes last."""

import csv
import json
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as CompressionError

import numpy as np
import yaml

import graphcf.blend  # noqa: F401 (it registers the kinds that a saved blend names)
from graphcf.errors import UserError
from graphcf.output import atomic, write_text
from graphcf.runs.code import Sources
from graphcf.runs.identity import differences
from graphcf.runs.locks import FIRST_RANK, OWNER, locked
from graphcf.runs.migration import CONFIG_FORMAT, Ancestor, Config, migrated, named_class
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
    tested_checkpoint = _part("checkpoints/tested.ckpt")
    refit_checkpoint = _part("checkpoints/refit.ckpt")
    model = _part("model")
    code = _part("model-code")

    @property
    def dated_checkpoints(self) -> tuple[Path, Path]:
        """For the two fits that weigh a dated blend, if it was tested in another way."""
        return self.path / "checkpoints/dated.ckpt", self.path / "checkpoints/dated-tested.ckpt"

    def __str__(self) -> str:
        return str(self.path)

    @property
    def is_started(self) -> bool:
        return self.config_file.exists()

    @property
    def is_finished(self) -> bool:
        return self.result_file.exists()

    def config(self, ancestor: Ancestor = named_class) -> Config:
        """In today's format, whichever release stored it."""
        try:
            config = yaml.safe_load(self.config_file.read_bytes())
            version = int(config.get("format", 1))
            is_ours = {"name", "seed", "model", "data", "trainer"} <= set(config)
        except _DAMAGE:
            is_ours = False
        if not is_ours:
            raise UserError(
                f"{self} is not a run folder: its config.yaml is missing, damaged or not graphcf's."
            )
        _require_readable(self.config_file, version, CONFIG_FORMAT)
        with reading(self.config_file):
            return migrated(config, ancestor)

    def result(self) -> dict[str, Any]:
        with reading(self.result_file) as path:
            result = json.loads(path.read_bytes())
            _require_readable(path, result["format"], RESULT_FORMAT)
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
    def claimed(self, config: Config, code: Sources, ancestor: Ancestor) -> Iterator[None]:
        """Hold the folder for this job, unless it holds anything else. A refusal leaves nothing."""
        if not self.is_started and self._has_products():
            raise UserError(f"{self} holds other files. Choose another folder.")
        with locked(self.path):
            if is_new := not self.is_started:
                for name, source in code.items():
                    with atomic(self.code / name) as draft:
                        draft.write_bytes(source)
            else:
                stored = self.config(ancestor)
                self._require_same_job(stored, config)
                config = config | {key: stored[key] for key in ("origin", "name")}
            if not self.is_finished:
                text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
                write_text(self.config_file, text)
            self.error_file.unlink(missing_ok=True)
            try:
                yield
            except UserError:
                if is_new and not self._has_products():
                    if code:
                        shutil.rmtree(self.code)
                    self.config_file.unlink(missing_ok=True)
                    for name in (OWNER, FIRST_RANK):
                        with suppress(OSError):  # Windows deletes a lock only as it is released.
                            (self.path / name).unlink()
                raise

    def _require_same_job(self, stored: Config, config: Config) -> None:
        changed = sorted(differences(stored, config))
        if changed == ["code"] and stored["code"]:
            raise UserError(
                f"Your code has changed since the run in {self} began. Restore it from "
                f"{self.code}, or train in another folder."
            )
        if changed:
            raise UserError(
                f"{self} holds another run, which differs in {', '.join(changed[:3])}"
                f"{' and more' * (len(changed) > 3)}. Choose another folder, or go on with that "
                f"run: graphcf train {shlex.quote(f'resume={self}')}"
            )

    def _has_products(self) -> bool:
        products = self.checkpoint.parent, self.model, self.result_file, self.curves_file
        return any(each.exists() for each in products)


def _require_readable(file: Path, version: int, ours: int) -> None:
    if version > ours:
        raise UserError(f"{file} has format {version}, from a newer graphcf. Upgrade to read it.")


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
