"""A sweep's folders, and the summary at its end."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from graphcf.experiment import many
from graphcf.experiment.config import digest, job_digest
from graphcf.output import write_text
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.runs.migration import Config
lazy from graphcf.experiment.stored import completed
lazy from graphcf.experiment.summary import failure, show_jobs
lazy from graphcf.reports import compare


def run_sweep_job(config: Config, folder: RunFolder) -> None:
    hydra: Any = HydraConfig.get()
    is_named = folder.path.name.endswith(job_digest(hydra.overrides.task))
    if config["logger"].get("group", "") is None:
        config["logger"]["group"] = folder.path.parent.name
    with suppress(Exception):  # The attempt meets it again, and reports it.
        # Edited code makes new jobs, beside those that the earlier code ran.
        if code := completed(config)["code"]:
            folder = RunFolder(folder.path.with_name(f"{folder.path.name}_{code}"))
    entry = _roll(hydra.sweep.dir, hydra.callbacks.summary.sweep) / digest(hydra.sweep.subdir)
    write_text(entry, os.path.relpath(folder.path, hydra.sweep.dir))
    many.attempt(lambda: many.train(completed(config), folder, is_named), folder)


def _roll(folder: str, sweep: str) -> Path:
    """A file for each job of one sweep, with the job's folder. Sweeps may share their folder."""
    return Path(folder, ".jobs", sweep)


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
            compare([folder], options.baseline, out, list(options.metrics), ours=options.ours)
        if failed := sum(failure(job) is not None for job in jobs):
            sys.exit(f"Error: {failed} of {len(jobs)} jobs failed. Run it again to retry them.")
