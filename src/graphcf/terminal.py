"""How a command reports and ends: messages on standard error, and no traceback for a mistake."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphcf.errors import UserError


class Interrupted(BaseException):
    """Ctrl-C or SIGTERM. Lightning would turn `KeyboardInterrupt` into a bare exit."""


def show_messages() -> None:
    logger = logging.getLogger("graphcf")
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False


@contextmanager
def session() -> Iterator[None]:
    def interrupt(number: int, _: Any) -> None:
        raise Interrupted(number)

    show_messages()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, interrupt)
    try:
        yield
    except UserError as error:
        sys.exit(f"Error: {error}")
    except Interrupted as stop:
        sys.exit(128 + stop.args[0])
    except BrokenPipeError:
        # The reader, such as head, has all it wants. Python would fail again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + 13)
