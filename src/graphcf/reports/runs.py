"""Finding run folders and reading their files."""

import csv
import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as CompressionError

import numpy as np
import yaml

from graphcf.errors import UserError
from graphcf.reports.settings import Settings, separate

RESULT_FORMAT = 1
_DAMAGE = (
    *(OSError, EOFError, ValueError, TypeError, KeyError, AttributeError),
    *(BadZipFile, CompressionError, csv.Error, yaml.YAMLError),
)


@dataclass(frozen=True)
class Run:
    folder: Path
    model: str
    dataset: str
    seed: int
    fingerprint: str
    counts: dict[str, int]
    scores: dict[str, dict[str, float]]  # by part ("valid" or "test"), then by metric
    train_seconds: float
    device: str
    finished_at: float
    settings: Settings
    split_settings: Settings

    def array(self, file: str, name: str) -> np.ndarray | None:
        """One array of `per_user.npz` or `per_item.npz`, if the run has it."""
        path = self.folder / file
        if not path.exists():
            return None
        with _reading(path), path.open("rb") as stream, np.load(stream) as arrays:
            return arrays.get(name)

    def curve(self, column: str) -> dict[int, float]:
        """The filled cells of a column of `metrics.csv`, by epoch."""
        path = self.folder / "metrics.csv"
        if not path.exists():
            return {}
        with _reading(path), path.open(encoding="utf-8", newline="") as stream:
            lines = csv.DictReader(stream)
            return {int(line["epoch"]): float(line[column]) for line in lines if line.get(column)}


def find_runs(folders: Sequence[Path]) -> tuple[list[Run], int]:
    """Return the finished runs at or below `folders`, and how many others are unfinished."""
    found: set[Path] = set()
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Give a run's folder or one above it.")
        below = set(_run_folders(folder))
        if not below:
            raise UserError(f"There is no run at or below {folder}: a run holds result.json.")
        found |= below
    finished = sorted(folder for folder in found if (folder / "result.json").exists())
    if not finished:
        raise UserError(
            f"No run has finished ({len(found)} unfinished). Wait, or continue one with resume=RUN."
        )
    return [_read_run(folder) for folder in finished], len(found) - len(finished)


def _run_folders(top: Path) -> Iterator[Path]:
    visited = set()
    for name, children, files in os.walk(top, followlinks=True):
        folder = Path(name).resolve()
        if folder in visited:
            children.clear()
            continue
        visited.add(folder)
        # Hydra keeps a second config.yaml in .hydra/.
        children[:] = [child for child in children if not child.startswith(".")]
        if "result.json" in files or ("config.yaml" in files and _has_run_config(folder)):
            yield folder


def _has_run_config(folder: Path) -> bool:
    """Tell a run's config.yaml from other programs' files of that name, such as W&B's."""
    try:
        config = yaml.safe_load((folder / "config.yaml").read_bytes())
        return isinstance(config["name"], str) and {"dataset", "seed"} <= config.keys()
    except _DAMAGE:
        return False


def _read_run(folder: Path) -> Run:
    with _reading(folder / "config.yaml") as path:
        settings, split_settings = separate(yaml.safe_load(path.read_bytes()))
    with _reading(folder / "result.json") as path:
        result = json.loads(path.read_bytes())
        if result["format"] > RESULT_FORMAT:
            raise UserError(
                f"{path} has format {result['format']}, from a newer graphcf. Upgrade to read it."
            )
        data = result["data"]
        return Run(
            folder=folder,
            model=str(result["model"]),
            dataset=str(result["dataset"]),
            seed=int(result["seed"]),
            fingerprint=str(data["fingerprint"]),
            counts={name: int(data[name]) for name in ("users", "items", "train", "valid", "test")},
            scores={part: _finite(result[part]) for part in ("valid", "test")},
            train_seconds=float(result["seconds"]["train"]),
            device=str(result["device"]),
            finished_at=path.stat().st_mtime,
            settings=settings,
            split_settings=split_settings,
        )


def _finite(scores: dict[str, float]) -> dict[str, float]:
    return {metric: score for metric, score in scores.items() if math.isfinite(score)}


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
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
