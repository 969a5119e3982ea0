"""A folder's model, warm and kept up to date."""

import logging
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from graphcf.data.units import day_text
from graphcf.runs.folder import RunFolder
from graphcf.scoring.store import SavedModel
from graphcf.serve.recommender import Recommender, load

log = logging.getLogger(__name__)

_LOOK_EVERY, _RETRY_WITHIN = 0.1, 10.0  # seconds
_QUICK = 0.002  # seconds for one list


class Warm(NamedTuple):
    """A model `is_quick` if a list takes less time than handing it to a thread would add."""

    model: Recommender
    is_quick: bool


class LiveModel:
    """`current` is replaced whole, so a request that has taken it keeps one model."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._stopped, self._is_behind = folder, threading.Event(), False
        self._stamp = self._folder_stamp()
        self.current = self._loaded()

    def watch(self) -> None:
        """Pick up each published model, until `stop`. One that does not open may be half copied."""
        pause = _LOOK_EVERY
        while not self._stopped.wait(pause):
            if (stamp := self._folder_stamp()) == self._stamp:
                continue
            try:
                self.current = self._loaded()
            except Exception as error:
                if not self._is_behind:
                    log.error("The earlier model stays until the new one opens: %s", error)
                self._is_behind, pause = True, min(1.5 * pause, _RETRY_WITHIN)
            else:
                self._stamp, self._is_behind, pause = stamp, False, _LOOK_EVERY
                log.info("Serving the new model in %s.", self.folder)

    def stop(self) -> None:
        self._stopped.set()

    def health(self) -> dict[str, Any]:
        saved = self.current.model.saved
        until = saved.reading.until
        return {
            "status": "stale" if self._is_behind else "ok",
            **({"error": "The folder's new model does not open."} if self._is_behind else {}),
            "version": saved.version,
            "age_seconds": round(time.time() - (saved.saved_at or 0)),
            "last_day": None if until is None else day_text(until),
        }

    def _loaded(self) -> Warm:
        model, seconds = load(self.folder), []
        model.names_strangers = False
        model.warm_up()
        for _ in range(5):
            start = time.thread_time()
            model.recommend(model.saved.user_ids[:1])
            seconds.append(time.thread_time() - start)
        return Warm(model, min(seconds) < _QUICK)

    def _folder_stamp(self) -> str:
        return SavedModel.stamp(self.folder) or SavedModel.stamp(RunFolder(self.folder).model)
