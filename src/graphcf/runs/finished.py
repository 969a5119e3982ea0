"""Finding run folders and reading their files."""

import csv
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphcf.errors import UserError
from graphcf.runs.folder import RunFolder, reading
from graphcf.runs.identity import Settings, separate


@dataclass(frozen=True)
class Run:
    folder: RunFolder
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
    trials: int | None  # of the search that chose the settings
    searched: dict[str, Any]  # that search's range for each setting
    steps: int
    best_epoch: int

    def array(self, file: str, name: str) -> np.ndarray | None:
        """One array of `per_user.npz` or `per_item.npz`, if the run has it."""
        path = self.folder.path / file
        if not path.exists():
            return None
        with reading(path), path.open("rb") as stream, np.load(stream) as arrays:
            return arrays.get(name)

    def curve(self, column: str) -> dict[int, float]:
        """The filled cells of a column of `metrics.csv`, by step."""
        path = self.folder.curves_file
        if not path.exists():
            return {}
        with reading(path), path.open(newline="") as stream:
            lines = csv.DictReader(stream)
            return {int(line["step"]): float(line[column]) for line in lines if line.get(column)}


def find_runs(folders: Sequence[Path]) -> tuple[list[Run], int]:
    """Return the finished runs at or below `folders`, and how many others are unfinished."""
    found: set[RunFolder] = set()
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Give a run's folder or one above it.")
        below = set(_run_folders(folder))
        if not below:
            raise UserError(f"There is no run at or below {folder}.")
        found |= below
    finished = sorted(folder for folder in found if folder.is_finished)
    if not finished:
        raise UserError(
            f"No run has finished ({len(found)} unfinished). Wait, or continue one with resume=RUN."
        )
    return [_read_run(folder) for folder in finished], len(found) - len(finished)


def _run_folders(top: Path) -> Iterator[RunFolder]:
    visited = set()
    for name, children, _ in os.walk(top, followlinks=True):
        folder = RunFolder(Path(name).resolve())
        if folder in visited:
            children.clear()
            continue
        visited.add(folder)
        # Hydra keeps a second config in .hydra/, and W&B one of its own kind.
        children[:] = [child for child in children if not child.startswith(".")]
        with suppress(UserError):
            if folder.is_finished or folder.config():
                yield folder


def _read_run(folder: RunFolder) -> Run:
    settings, split_settings = separate(config := folder.config())
    with reading(folder.result_file) as path:
        result = folder.result()
        data = result["data"]
        if "span" in result.get("split", ()):  # Only then does the setting shape what is learnt.
            settings["data.span_days"] = split_settings["data.span_days"]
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
            trials=config.get("trials"),
            searched=config.get("search") or {},
            steps=int(result["steps"]),
            best_epoch=int(result["best_epoch"]),
        )


def _finite(scores: dict[str, float]) -> dict[str, float]:
    return {metric: score for metric, score in scores.items() if math.isfinite(score)}
