"""Whether a job fits in memory, and keeping that memory at hand."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import torch
from pytorch_lightning import Callback

from graphcf.data.split import Split
from graphcf.errors import UserError
from graphcf.models import Model, Ranker
from graphcf.ranks import Ranks
from graphcf.training.hardware import own_device, splits_columns

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller: the files of the limit and the use, and the entry for cache that can be dropped.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
_MOST_REUSED_BYTES = 2**26
_caller_has_frozen = False


def require_memory(model: Ranker, split: Split, trainer: dict[str, Any]) -> None:
    sizes = [*split.train.shape, split.train.nnz]
    if splits_columns(trainer, model):
        sizes.append(Ranks.planned(trainer).count)
    needed, remedy = model.memory(*sizes)
    if isinstance(model, Model) and trainer["accelerator"] == "cuda":
        rooms = [(torch.cuda.get_device_properties(own_device(trainer)).total_memory, "on its GPU")]
    else:
        shared = [(psutil.virtual_memory().available, "on this machine"), *_cgroup_rooms()]
        local = Ranks.planned(trainer).local
        rooms = [(room // local, where) for room, where in shared] + list(_ulimit_rooms())
    free, where = min(rooms)
    if needed > free:
        raise UserError(
            f"This job needs about {needed / 1e9:,.1f} GB, and has {max(free, 0) / 1e9:,.1f} GB "
            f"{where}. {remedy}"
        )


def _cgroup_rooms() -> Iterator[tuple[int, str]]:
    """What each control group above this process still allows, in either version of them."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for _, controller, path in (line.split(":", 2) for line in lines):
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents) if controller in _CGROUP_FILES else ():
            folder, (limit, use, cache) = _CGROUPS / controller / level, _CGROUP_FILES[controller]
            with suppress(OSError, ValueError, KeyError):  # The level is hidden, or has no limit.
                room = int((folder / limit).read_text()) - int((folder / use).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield room + int(counts[cache]), "under its container's or job's limit (cgroup)"


def _ulimit_rooms() -> Iterator[tuple[int, str]]:
    if sys.platform == "linux":
        process = psutil.Process()
        use = process.memory_info()
        for flag, kind, used in (
            ("v", psutil.RLIMIT_AS, use.vms),
            ("d", psutil.RLIMIT_DATA, use.data),
        ):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - used, f"under ulimit -{flag}"


@contextmanager
def explained_shortage() -> Iterator[None]:
    """For what the estimate missed. On a CPU, torch's error has no class of its own."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(
            error
        ):
            raise UserError(
                f"The job ran out of memory ({str(error).strip()[:200] or 'MemoryError'}). Lower "
                "the model's width or rank, or keep fewer pairs with data.min_item_users."
            ) from error
        raise


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@contextmanager
def reusing_memory(table_bytes: int) -> Iterator[None]:
    """Let each step reuse the last one's buffers. glibc would hand them back to be zeroed anew.

    The gaps between such buffers grow to ten tables, which is too much if those are large.
    """
    if (libc := _glibc()) is None or table_bytes > _MOST_REUSED_BYTES:
        yield
        return
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # The values that glibc's own tuning ends at, which the calls above switched off.
        libc.mallopt(_M_MMAP_MAX, 2**16)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)


class ReturnFreed(Callback):
    """The start's arrays have other sizes than a step's, which could not reuse their space."""

    def on_train_start(self, *_: Any) -> None:
        if libc := _glibc():
            libc.malloc_trim(0)


@contextmanager
def sparing_old_objects() -> Iterator[None]:
    """Keep the collector from walking through all that torch imported, which takes 0.2 s a time."""
    global _caller_has_frozen
    # Counting frozen objects walks through them too, so a yes is remembered.
    if _caller_has_frozen := _caller_has_frozen or bool(gc.get_freeze_count()):
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
