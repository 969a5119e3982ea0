"""Running one job, here or in a process for each device. `python -m` on this module is a rank."""

import atexit
import logging
import os
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

lazy from lightning_fabric.utilities.distributed import _destroy_dist_connection

from graphcf import terminal
from graphcf.errors import UserError
from graphcf.experiment.build import build, logger_for, recipe
from graphcf.experiment.stored import ancestor, code_of, revived
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.runs.identity import kept
from graphcf.runs.locks import FIRST_RANK, locked
from graphcf.runs.migration import Config
from graphcf.training.memory import explained_shortage
from graphcf.training.run import run

log = logging.getLogger(__name__)


def run_job(config: Config, folder: RunFolder, is_named: bool = False, **sources: Any) -> None:
    """Run a completed config. `sources` are frames or matrices that stand in for its paths.

    A folder that an earlier release began for this command keeps its own config. One that
    `is_named` for the command needs no other proof of that.
    """
    if folder.is_started and kept(config, folder.config(), is_named) is not config:
        config = kept(config, revived(folder), is_named)
        log.info("%s keeps the settings of graphcf %s.", folder, config["origin"]["graphcf"])
    ranks = Ranks.planned(recipe(config).trainer)
    with folder.claimed(config, code_of(config), ancestor) if Ranks.is_first() else nullcontext():
        if ranks.count == 1 or Ranks.launched():
            _run_here(config, folder, sources)
        elif sources:
            raise UserError("Several devices need the data in a file. Save it as Parquet first.")
        else:
            _run_ranks(folder, ranks.count)


def _run_here(config: Config, folder: RunFolder, sources: dict[str, Any]) -> None:
    make_logger = partial(logger_for, config, folder.path)
    if not Ranks.is_first():
        logging.getLogger("graphcf").setLevel(logging.ERROR)
    data = build(config["data"], "data", **sources)
    try:
        with explained_shortage():
            run(recipe(config), lambda: build(config["model"], "model"), data, folder, make_logger)
    except BaseException:
        # Under NCCL it would hold a script's failed rank at exit, waiting for the others.
        atexit.unregister(_destroy_dist_connection)
        raise


def _run_ranks(folder: RunFolder, count: int) -> None:
    """Lightning would start ranks by running the whole command, and so the whole sweep, again.

    torch's `elastic_launch` would take over the caller's signal handlers, and wait 30 seconds for
    ranks that are stuck in a collective.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = {"OMP_NUM_THREADS": max((os.process_cpu_count() or 1) // count, 1), **os.environ}
    shared |= {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "TORCHELASTIC_RUN_ID": folder.path.name,
    }
    ranks: list[subprocess.Popen] = []
    try:
        for rank in range(count):
            own = {k: str(v) for k, v in (shared | Ranks(rank, count, count).environment()).items()}
            ranks.append(subprocess.Popen([sys.executable, "-m", __name__, str(folder)], env=own))
        while None in (codes := [each.poll() for each in ranks]) and not any(codes):
            time.sleep(0.05)
    finally:
        for each in ranks:
            each.kill()
            each.wait()
    for rank, code in enumerate(codes):
        if code:
            raise UserError(f"Rank {rank} ended with code {code}, so the job was stopped.")


if __name__ == "__main__":
    with terminal.session():
        job = RunFolder(Path(sys.argv[1]))
        with locked(job.path, FIRST_RANK) if Ranks.is_first() else nullcontext():
            _run_here(job.config(), job, {})
