"""Training in a forked child, which has lost the threads that OpenMP started in its parent."""

import os
import sys
from contextlib import suppress

from graphcf.errors import UserError

_lost_threads: set[str] = set()


def _note_lost_threads() -> None:
    if "torch" in sys.modules:
        _lost_threads.add("torch")
    with suppress(KeyError, ValueError):
        if sys.modules["numba"].threading_layer() == "omp":
            _lost_threads.add("numba")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_lost_threads)


def require_threads() -> None:
    """Fail at once where training would hang."""
    if "numba" in _lost_threads:
        raise UserError(
            "This process was forked from one that had used graphcf, and cannot train. "
            'Start it with spawn: multiprocessing.get_context("spawn").'
        )
    if "torch" in _lost_threads:
        sys.modules["torch"].set_num_threads(1)
