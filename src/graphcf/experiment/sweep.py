"""A sweep's jobs, which fail alone, and the summary at its end."""

import logging
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig
lazy import torch

from graphcf.errors import UserError
from graphcf.experiment.asked import Asked
from graphcf.experiment.config import digest
from graphcf.output import write_text
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.runs.locks import Busy
from graphcf.runs.migration import Config
from graphcf.terminal import Interrupted
lazy from graphcf.experiment.job import run_job
lazy from graphcf.experiment.stored import adopted, completed
lazy from graphcf.experiment.summary import failure, show_jobs
lazy from graphcf.reports import compare

log = logging.getLogger(__name__)


def run_sweep_job(config: Config, asked: Asked, folder: RunFolder) -> None:
    sweep, name = folder.path.parent, folder.path.name
    if config["logger"].get("group", "") is None:
        config["logger"]["group"] = sweep.name
    try:
        config = completed(config)
        if config["code"]:
            # Edited code makes new jobs, beside those that the earlier code ran.
            folder = RunFolder(sweep / f"{name}_{config['code']}")
        log.info("\nJob %s", folder.path.name)
        if folder.is_started:
            config = adopted(folder.config(), config, asked, folder.path)
        with own_gpu(config, sweep):
            run_job(config, folder)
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
        if Ranks.launched() and (is_busy or not is_mistake):
            # The other ranks are still inside this job, so this one must not start the next.
            raise
    finally:
        hydra: Any = HydraConfig.get()
        entry = _roll(hydra.sweep.dir, hydra.callbacks.summary.sweep) / digest(hydra.sweep.subdir)
        write_text(entry, os.path.relpath(folder.path, hydra.sweep.dir))


def _roll(folder: str, sweep: str) -> Path:
    """A file for each job of one sweep, with the job's folder. Sweeps may share their folder."""
    return Path(folder, ".jobs", sweep)


@contextmanager
def own_gpu(config: Config, sweep: Path) -> Iterator[None]:
    """Under joblib, give a one-device job a GPU that no other job holds."""
    trainer, gpus = config["trainer"], torch.cuda.device_count()
    is_parallel = HydraConfig.initialized() and "joblib" in HydraConfig.get().launcher._target_
    if not (is_parallel and gpus and trainer["devices"] == 1 and trainer["accelerator"] != "cpu"):
        yield
        return
    while True:
        for index in range(gpus):
            with suppress(Timeout), FileLock(sweep / f".gpu{index}.lock", timeout=0):
                trainer["devices"] = [index]
                yield
                return
        time.sleep(0.2)


class Summary(Callback):
    """Ends a sweep with its folder's tables, and with a non-zero exit if one of its jobs failed."""

    def __init__(self, sweep: str) -> None:
        self.sweep = sweep

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        if not Ranks.is_first():
            return
        folder, options = Path(config.hydra.sweep.dir), config.report
        roll = _roll(config.hydra.sweep.dir, self.sweep).glob("[!.]*")
        jobs = [RunFolder(folder / file.read_text()) for file in roll]
        if show_jobs(folder, jobs):
            out = folder / "report" if options.write else None
            compare([folder], options.baseline, out, list(options.metrics))
        if failed := sum(failure(job) is not None for job in jobs):
            sys.exit(f"Error: {failed} of {len(jobs)} jobs failed. Run it again to retry them.")
