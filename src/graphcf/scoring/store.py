"""The `model/` folder: a versioned manifest, id lists and plain arrays. No pickle."""

import hashlib
import json
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from graphcf.data.catalogue import Catalogue
from graphcf.data.reading import SettledReading
from graphcf.errors import UserError
from graphcf.output import atomic, write_array
from graphcf.scoring.migration import FORMAT, migrated
from graphcf.scoring.offering import Offering
from graphcf.scoring.scorers import Scorer
from graphcf.scoring.storable import Storable

VERSION = re.compile(r"version-[0-9a-f]{12}")


@dataclass(frozen=True, eq=False)
class SavedModel:
    """The scorer knows the first users and items. `history` has all that anyone was seen with."""

    name: str
    scorer: Scorer
    user_ids: list[str]
    item_ids: list[str]
    history: csr_array
    reading: SettledReading = field(default_factory=lambda: SettledReading.unchecked({}))
    unwanted: csr_array | None = None
    offering: Offering = field(default_factory=Offering)
    version: str = ""  # Once it is read: the same wherever the folder is copied.
    saved_at: float | None = None  # in seconds since 1970

    @property
    def wanted(self) -> csr_array:
        """The history without the `unwanted` pairs: those that were disliked or returned."""
        return self.history if self.unwanted is None else self.history > self.unwanted

    def write(self, folder: Path) -> None:
        with atomic(folder) as draft:
            # It holds every history. Its files are private too, so that copies of them are.
            draft.mkdir(0o700)
            for name, ids in (("users", self.user_ids), ("items", self.item_ids)):
                (draft / f"{name}.json").write_text(json.dumps(ids), encoding="ascii")
            manifest = {
                "format": FORMAT,
                "model": self.name,
                "reading": asdict(self.reading),
                "train": _write_matrix(self.scorer.train, draft, "train"),
                "history": _write_matrix(self.history, draft, "history"),
                "scorer": _write(self.scorer, draft, "scorer", {}),
                "unwanted": None
                if self.unwanted is None
                else _write_matrix(self.unwanted, draft, "unwanted"),
                "offering": _write(self.offering, draft, "offering", {}),
                "crc32": {file.name: _checksum(file) for file in sorted(draft.iterdir())},
            }
            (draft / "manifest.json").write_text(json.dumps(manifest, indent=2), encoding="ascii")
            for file in draft.iterdir():
                file.chmod(0o600)
            if self.saved_at is not None:  # A copy is as old as its original.
                os.utime(draft / "manifest.json", (self.saved_at, self.saved_at))

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / "manifest.json").exists()

    @classmethod
    def read(cls, folder: Path) -> SavedModel:
        """If a new model is published meanwhile, and the old one's files go, read the new one."""
        while True:
            before = cls.stamp(folder)
            try:
                return cls._read(folder)
            except UserError:
                if cls.stamp(folder) == before:
                    raise

    @staticmethod
    def stamp(folder: Path) -> str:
        """A text that changes whenever the folder's model is replaced. Empty if there is none."""
        with suppress(OSError):
            found = (folder / "manifest.json").stat()
            return f"{found.st_ctime_ns:x}-{found.st_ino:x}"
        return ""

    @classmethod
    def _read(cls, folder: Path) -> SavedModel:
        try:
            manifest = json.loads(text := (folder / "manifest.json").read_bytes())
            if manifest["format"] > FORMAT:
                raise UserError(
                    f"{folder} has model format {manifest['format']}, and this graphcf reads up "
                    f"to {FORMAT}. Upgrade graphcf."
                )
            if VERSION.fullmatch(manifest.get("live", "")):  # It was published.
                return cls._read(folder / manifest["live"])
            manifest = migrated(manifest)
            for name, expected in manifest["crc32"].items():
                if _checksum(folder / name) != expected:
                    raise ValueError(f"{name} has changed")
            train, history = (_read_matrix(manifest[n], folder, n) for n in ("train", "history"))
            users, items = (
                json.loads((folder / f"{n}.json").read_bytes()) for n in ("users", "items")
            )
            scorer = _read(manifest["scorer"], train, folder, cache(np.load))
            shape = manifest.get("unwanted")
            unwanted = shape and _read_matrix(shape, folder, "unwanted")
            reading = SettledReading.unchecked(manifest["reading"])
            version = hashlib.sha256(text).hexdigest()[:12]
            copy = version, (folder / "manifest.json").stat().st_mtime
            offering = _read(manifest.get("offering"), train, folder, np.load) or Offering()
            return cls(
                manifest["model"], scorer, users, items, history, reading, unwanted, offering, *copy
            )
        except UserError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"The model in {folder} is damaged ({error}). Copy it again, or retrain."
            ) from error


def item_vectors(folder: Path) -> np.ndarray | None:
    """A model's or a blend's item vectors, mapped and unchecked. None if they cannot be had."""
    for name in ("scorer.items.npy", "scorer.model.items.npy"):
        with suppress(OSError, ValueError):
            return np.load(folder / name, mmap_mode="r")
    return None


def _checksum(file: Path) -> int:
    value = 0
    with file.open("rb") as stream:
        while chunk := stream.read(2**20):
            value = zlib.crc32(chunk, value)
    return value


def _write_matrix(matrix: csr_array, folder: Path, name: str) -> list[int]:
    write_array(folder / f"{name}.starts.npy", matrix.indptr)
    write_array(folder / f"{name}.items.npy", matrix.indices)
    return [int(size) for size in matrix.shape]


def _read_matrix(shape: list[int], folder: Path, name: str) -> csr_array:
    starts, items = (np.load(folder / f"{name}.{part}.npy") for part in ("starts", "items"))
    matrix = csr_array((np.ones(len(items), bool), items, starts), shape=tuple(shape))
    matrix.check_format()
    return matrix


def _write(value: Any, folder: Path, name: str, files: dict[int, tuple[str, Any]]) -> Any:
    """The value as JSON. Each array is in one of the `files`, named by the first path to it."""
    if isinstance(value, Storable):
        return {"kind": value.kind, "state": _write(value.state(), folder, name, files)["dict"]}
    if isinstance(value, dict):
        return {"dict": {k: _write(v, folder, f"{name}.{k}", files) for k, v in value.items()}}
    if isinstance(value, csr_array):
        parts = {"data": value.data, "indices": value.indices, "starts": value.indptr}
        return {"matrix": _write(parts, folder, name, files), "shape": list(map(int, value.shape))}
    if isinstance(value, Catalogue):
        value.write(folder / f"{name}.arrow")
        return {"catalogue": f"{name}.arrow"}
    if isinstance(value, np.ndarray):
        if id(value) not in files:
            write_array(folder / f"{name}.npy", value)
        return {"file": files.setdefault(id(value), (f"{name}.npy", value))[0]}
    return value.item() if isinstance(value, np.generic) else value


def _read(stored: Any, train: csr_array, folder: Path, load: Callable) -> Any:
    match stored:
        case {"kind": kind, "state": state} if kind in Storable.by_kind:
            return Storable.by_kind[kind].restored(
                _read({"dict": state}, train, folder, load), train
            )
        case {"kind": kind}:
            raise UserError(
                f"The model in {folder} has a scorer of kind '{kind}', which is not graphcf's. "
                "Import the module that defines it, then call graphcf.load."
            )
        case {"dict": values}:
            return {key: _read(value, train, folder, load) for key, value in values.items()}
        case {"matrix": parts, "shape": shape}:
            matrix = csr_array(tuple(_read(parts, train, folder, load).values()), tuple(shape))
            matrix.check_format()
            return matrix
        case {"catalogue": name}:
            return Catalogue.stored(folder / Path(name).name)
        case {"file": name}:
            return load(folder / Path(name).name)
    return stored
