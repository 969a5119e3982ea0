"""A folder's model, warm and kept up to date."""

import logging
import threading
import time
from pathlib import Path
from typing import NamedTuple

from graphcf.runs.folder import RunFolder
from graphcf.scoring.store import SavedModel
from graphcf.serve.recommender import Recommender, load

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.1  # seconds
_QUICK = 0.002  # seconds for one list


class Warm(NamedTuple):
    """A model `is_quick` if a list takes less time than handing it to a thread would add."""

    model: Recommender
    is_quick: bool
    version: str


class LiveModel:
    """`current` is replaced whole, so a request that has taken it keeps one model."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._stopped = folder, threading.Event()
        self._tried = self._version()
        self.current = self._loaded(self._tried)

    def watch(self) -> None:
        """Pick up each published model, until `stop`."""
        while not self._stopped.wait(_LOOK_EVERY):
            if (version := self._version()) != self._tried:
                self._tried = version
                try:
                    self.current = self._loaded(version)
                    log.info("Serving the new model in %s.", self.folder)
                except Exception as error:
                    log.error("The earlier model stays, as the new one does not open: %s", error)

    def stop(self) -> None:
        self._stopped.set()

    def _loaded(self, version: str) -> Warm:
        model, seconds = load(self.folder), []
        model.warm_up()
        for _ in range(5):
            start = time.thread_time()
            model.recommend(model.saved.user_ids[:1])
            seconds.append(time.thread_time() - start)
        return Warm(model, min(seconds) < _QUICK, version)

    def _version(self) -> str:
        return SavedModel.version(self.folder) or SavedModel.version(RunFolder(self.folder).model)
