"""Running one job, here or in a process for each device. `python -m` on this module is a rank."""

import logging
import os
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from graphcf import terminal
from graphcf.errors import UserError
from graphcf.experiment import folders
from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import Config
from graphcf.training import hardware
from graphcf.training.run import run


def run_job(config: Config, folder: Path, **sources: Any) -> None:
    """`sources` are data frames or matrices that stand in for the config's paths."""
    ranks, rank = hardware.local_ranks(recipe(config).trainer), hardware.launched_rank()
    with nullcontext() if rank else folders.claimed(folder, config):
        if ranks == 1 or rank is not None:
            _run_here(config, folder, sources)
        elif sources:
            raise UserError("Several devices need the data in a file. Save it as Parquet first.")
        else:
            _run_ranks(folder, ranks)


def _run_here(config: Config, folder: Path, sources: dict[str, Any]) -> None:
    def make_logger() -> Any:
        if not config["logger"]:
            return None
        logger = build(config["logger"], "logger", save_dir=str(folder))
        logger.log_hyperparams(config)
        return logger

    if rank := hardware.launched_rank():
        logging.getLogger("graphcf").setLevel(logging.ERROR)
    data = build(config["data"], "data", **sources)
    with nullcontext() if rank else folders.locked(folder):
        run(recipe(config), lambda: build(config["model"], "model"), data, folder, make_logger)


def _run_ranks(folder: Path, count: int) -> None:
    """Lightning would start ranks by running the whole command, and so the whole sweep, again."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = {"OMP_NUM_THREADS": max((os.cpu_count() or 1) // count, 1), **os.environ}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "TORCHELASTIC_RUN_ID": folder.name}
    shared |= {"WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count, "GROUP_RANK": 0}
    ranks: list[subprocess.Popen] = []
    try:
        for rank in range(count):
            own = {k: str(v) for k, v in (shared | {"RANK": rank, "LOCAL_RANK": rank}).items()}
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
        _run_here(folders.read_config(Path(sys.argv[1])), Path(sys.argv[1]), {})
