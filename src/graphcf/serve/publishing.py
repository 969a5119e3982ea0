"""Replacing the live model in one step."""

import json
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from graphcf.errors import UserError
from graphcf.output import write_text
from graphcf.runs.folder import RunFolder
from graphcf.scoring.migration import FORMAT
from graphcf.scoring.store import VERSION, SavedModel
from graphcf.serve.recommender import load

_LOCK = ".publishing.lock"


def publish(run: str | Path, folder: str | Path) -> None:
    """Copy a run's model into the folder, then make it the one that `graphcf.load` opens there."""
    model, folder = load(run), Path(folder)
    model.warm_up()
    try:
        _require_ours(folder)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            names = _manifest(folder).get("crc32", ())  # A plain model's files go too.
            old = [each for each in folder.iterdir() if _is_leftover(each) or each.name in names]
            version = f"version-{secrets.token_hex(6)}"
            model.save(folder / version)
            SavedModel.read(folder / version)
            write_text(folder / "manifest.json", json.dumps({"format": FORMAT, "live": version}))
            for each in set(old) - {folder / _LOCK}:
                shutil.rmtree(each) if each.is_dir() else each.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot publish in {folder}: {error.strerror}.") from error


def _require_ours(folder: Path) -> None:
    parent = RunFolder(folder.resolve().parent)
    if RunFolder(folder).is_started or (parent.is_started and parent.model == folder.resolve()):
        raise UserError(f"{folder} belongs to a run, which keeps its model. Choose another.")
    files = list(folder.iterdir()) if folder.exists() else []
    if files and not (
        {"live", "crc32"} & _manifest(folder).keys() or any(map(_is_leftover, files))
    ):
        raise UserError(f"{folder} holds other files and no model. Choose another folder.")


def _manifest(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / "manifest.json").read_bytes()))
    return {}


def _is_leftover(path: Path) -> bool:
    """A version, the lock, or a draft that a killed publisher left."""
    name = path.name.lstrip(".")
    is_draft = name.endswith(".part") and name.startswith(("version-", "manifest.json."))
    return is_draft or path.name == _LOCK or bool(VERSION.fullmatch(path.name))
