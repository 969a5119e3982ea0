"""Finding a public set's files in the data folder, or fetching them."""

import logging
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import platformdirs
lazy import pooch

from graphcf.errors import UserError
from graphcf.output import atomic

log = logging.getLogger(__name__)


def data_folder() -> Path:
    return Path(
        os.environ.get("GRAPHCF_DATA") or platformdirs.user_cache_dir("graphcf")
    ).expanduser()


@dataclass(frozen=True)
class Download:
    """One address: a single file, or a zip archive that holds the named files at any depth."""

    url: str
    checksum: str | None
    names: tuple[str, ...]

    def files_in(self, folder: Path, terms: str) -> list[Path]:
        paths = [folder / name for name in self.names]
        if not all(path.exists() for path in paths):
            log.info("Downloading %s\n%s", self.url, terms)
            with tempfile.TemporaryDirectory() as scratch:
                self._unpack(self._fetch(Path(scratch), folder), paths)
        return paths

    def _fetch(self, scratch: Path, folder: Path) -> Path:
        pooch.get_logger().setLevel(logging.WARNING)
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=20)
        try:
            return Path(pooch.retrieve(self.url, self.checksum, "file", scratch, None, downloader))
        except OSError as error:
            raise self._failure(f"it could not be fetched ({_cause(error)})", folder) from error
        except ValueError as error:
            raise self._failure(
                "its checksum is wrong, so it is damaged or changed", folder
            ) from error

    def _unpack(self, fetched: Path, paths: list[Path]) -> None:
        if not self.url.endswith(".zip"):
            with atomic(paths[0]) as draft:
                shutil.copyfile(fetched, draft)
            return
        try:
            with ZipFile(fetched) as archive:
                members = {Path(member).name: member for member in archive.namelist()}
                for path in paths:
                    with atomic(path) as draft, draft.open("wb") as target:
                        shutil.copyfileobj(archive.open(members[path.name]), target)
        except (BadZipFile, KeyError) as error:
            raise self._failure("the archive is damaged or changed", paths[0].parent) from error

    def _failure(self, reason: str, folder: Path) -> UserError:
        return UserError(
            f"Cannot use {self.url}: {reason}.\n"
            f"Get it another way, and put {', '.join(self.names)} in {folder}"
        )


def _cause(error: BaseException) -> str:
    """The innermost error: the outer ones only say that retries ran out."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error) or type(error).__name__
