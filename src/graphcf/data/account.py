"""The lines in which a run says what became of each row."""

import logging
from collections.abc import Callable

from graphcf.data.pairs import TRAIN, Pairs
from graphcf.errors import UserError

log = logging.getLogger(__name__)

Tally = Callable[[int, str], None]


def tally(rows: int, reason: str) -> None:
    if rows:
        log.info("%12s %s", f"{rows:,}", reason)


def silent(rows: int, reason: str) -> None:
    """For a second pass over rows that are accounted for already."""


def narrowed(before: Pairs, after: Pairs, reason: str, tally: Tally) -> Pairs:
    if not (after.parts == TRAIN).any():
        raise UserError(f"No training row is left once those {reason} are dropped. Filter less.")
    tally(len(before) - len(after), reason)
    return after
