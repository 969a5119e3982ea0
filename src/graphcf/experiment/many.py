"""Running the jobs of a sweep or a search. Each fails alone, and leaves its error in its folder."""

import logging
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
lazy import torch

from graphcf.errors import UserError
from graphcf.experiment.config import changed
from graphcf.output import write_text
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.runs.locks import Busy
from graphcf.runs.migration import Config
from graphcf.terminal import Interrupted
lazy from graphcf.experiment.job import run_job

log = logging.getLogger(__name__)


def attempt(work: Callable[[], object], folder: RunFolder) -> None:
    try:
        work()
        if Ranks.is_first():
            folder.error_file.unlink(missing_ok=True)
    except Interrupted:
        log.warning("\nStopped. To go on, run the same command again.")
        raise
    except Exception as error:
        is_mistake, is_busy = isinstance(error, UserError), isinstance(error, Busy)
        text = str(error) if is_mistake else traceback.format_exc()
        if is_busy:
            log.info("%s It is left to that one.", text)
        else:
            log.error("Error: %s", text)
            write_text(folder.error_file, text)
        # The other ranks are still inside this job, so this one must not start the next. Hydra
        # would go on after any `Exception`. Under submitit, the ranks have no next job.
        is_shared = (Ranks.launched() or Ranks()).count > 1
        if is_shared and not (is_mistake and "SUBMITIT_EXECUTOR" in os.environ):
            sys.exit(
                f"Error: A rank cannot go on with {folder}, so all stop. Run it again to retry."
            )


def train(config: Config, folder: RunFolder, is_named: bool = False) -> None:
    """One of many runs that share a parent folder."""
    log.info("\nJob %s", folder.path.name)
    with own_gpu(config, folder.path.parent) as placed:
        run_job(placed, folder, is_named)


@contextmanager
def own_gpu(config: Config, shared: Path) -> Iterator[Config]:
    """Under joblib, the config on a GPU that no other job of the `shared` folder holds.

    With a job for each core, it is the config on the CPU, unless that asks for a GPU.
    """
    trainer, gpus = config["trainer"], torch.cuda.device_count()
    hydra: Any = HydraConfig.get() if HydraConfig.initialized() else None
    is_parallel = hydra is not None and "joblib" in hydra.launcher._target_
    if not (is_parallel and gpus and trainer["devices"] == 1 and trainer["accelerator"] != "cpu"):
        yield config
        return
    if hydra.runtime.choices["hydra/launcher"] == "cores" and trainer["accelerator"] == "auto":
        yield changed(config, {"trainer.accelerator": "cpu"})
        return
    while True:
        for index in range(gpus):
            with suppress(Timeout), FileLock(shared / f".gpu{index}.lock", timeout=0):
                yield changed(config, {"trainer.devices": [index]})
                return
        time.sleep(0.2)
