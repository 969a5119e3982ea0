"""A sweep's jobs, which fail alone, and the summary at its end."""

import logging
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

from graphcf.errors import UserError
from graphcf.output import write_text
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.runs.identity import Config
from graphcf.terminal import Interrupted

log = logging.getLogger(__name__)


def run_sweep_job(config: Config, folder: RunFolder) -> None:
    from graphcf.experiment.job import run_job

    log.info("\nJob %s", folder.path.name)
    if config["logger"].get("group", "") is None:
        config["logger"]["group"] = folder.path.parent.name
    folder.error_file.unlink(missing_ok=True)
    try:
        with _own_gpu(config, folder.path.parent):
            run_job(config, folder)
    except Interrupted:
        log.warning("\nStopped. To go on, run the same command again.")
        raise
    except Exception as error:
        text = str(error) if isinstance(error, UserError) else traceback.format_exc()
        log.error("Error: %s", text)
        write_text(folder.error_file, text)
        if Ranks.launched() and not isinstance(error, UserError):
            # The other ranks are still inside this job, so this one must not start the next.
            raise


@contextmanager
def _own_gpu(config: Config, sweep: Path) -> Iterator[None]:
    """Under joblib, give a one-device job a GPU that no other job holds."""
    import torch

    trainer, gpus = config["trainer"], torch.cuda.device_count()
    is_parallel = "joblib" in HydraConfig.get().launcher._target_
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
    """Ends a sweep with its tables, and with a non-zero exit if any job failed."""

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        from graphcf.experiment.summary import show_jobs
        from graphcf.reports import compare

        if not Ranks.is_first():
            return
        sweep = Path(config.hydra.sweep.dir)
        finished, failed = show_jobs(sweep)
        if finished:
            options = config.report
            compare(
                [sweep],
                options.baseline,
                sweep / "report" if options.write else None,
                list(options.metrics),
            )
        if failed:
            sys.exit(
                f"Error: {failed} of {finished + failed} jobs failed. Run it again to retry them."
            )
