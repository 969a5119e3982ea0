"""How a command reports and ends: messages on standard error, and no traceback for a mistake."""

import atexit
import errno
import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from graphcf.errors import UserError
from graphcf.ranks import Ranks

_CANNOT_WRITE = errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS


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
    """Run a command. A rank that is one of several never lingers at its exit."""
    try:
        with _reported():
            yield
    except BaseException as stop:
        if _connected().count == 1:
            raise
        _leave_at_once(stop)
    if _connected().rank:
        _leave_without_shutdown()


def _connected() -> Ranks:
    return Ranks.connected() if "torch" in sys.modules else Ranks()


@contextmanager
def _reported() -> Iterator[None]:
    def interrupt(number: int, _: Any) -> None:
        raise Interrupted(number)

    show_messages()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, interrupt)
    try:
        yield
        sys.stdout.flush()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except Interrupted as stop:
        sys.exit(128 + stop.args[0])
    except MemoryError as error:
        sys.exit(f"Error: Out of memory. {error}")
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        # Python would fail again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:  # The reader, such as head, has all it wants.
            sys.exit(128 + 13)
        sys.exit(f"Error: Cannot write {error.filename or 'the output'}: {error.strerror}.")


def _leave_at_once(stop: BaseException) -> None:
    """Under NCCL, an exit handler would wait for the other ranks, who wait for this one."""
    code = stop.code if isinstance(stop, SystemExit) else "".join(traceback.format_exception(stop))
    if isinstance(code, str):
        print(code, file=sys.stderr, flush=True)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(1 if isinstance(code, str) else code or 0)


def _leave_without_shutdown() -> None:
    """Gloo's threads abort the process if they free a tensor while Python shuts down.

    The last collective is just over on all ranks but the first, which has had files to write. Its
    job would be stopped with them. Destroying the group does not end the threads of a device mesh.
    """
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)
