"""`graphcf train`: one job, a sweep or a resume."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from graphcf import terminal
from graphcf.errors import UserError
from graphcf.experiment.arguments import explained, for_hydra
from graphcf.experiment.config import (
    CONF,
    digest,
    own_configs,
    resolved,
)
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.runs.identity import Config, same_job

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    if resume := [each for each in arguments if each.startswith("resume=")]:
        rest = [each for each in arguments if each not in resume]
        return _resume(Path(resume[-1].removeprefix("resume=").strip("'\"")), rest)
    arguments = for_hydra(arguments, sweep=not {"-m", "--multirun"}.isdisjoint(arguments))
    settings = [each for each in arguments if re.match(r"~|[^-].*=", each)]
    # The same sweep gets the same folder, however it is launched, and so skips finished jobs.
    os.environ["GRAPHCF_SWEEP"] = digest(
        " ".join(sorted(s for s in settings if not s.startswith("hydra")))
    )
    os.environ["GRAPHCF_FIXED"] = " ".join(s.partition("=")[0] for s in settings if "," not in s)
    os.environ["HYDRA_FULL_ERROR"] = "1"
    # argparse takes settings only in one piece.
    sys.argv[1:] = own_configs() + settings + [each for each in arguments if each not in settings]
    try:
        with explained():
            hydra.main(str(CONF), "graphcf", version_base="1.3")(_task)()
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from error


def _task(composed: DictConfig) -> None:
    terminal.show_messages()
    runtime = HydraConfig.get()
    config, folder = (
        resolved(composed, runtime.runtime.choices),
        RunFolder(Path(runtime.runtime.output_dir)),
    )
    if runtime.mode == RunMode.MULTIRUN:
        from graphcf.experiment.sweep import run_sweep_job

        return run_sweep_job(config, folder)
    try:
        _train(config, folder)
    finally:
        # Hydra makes a folder for every rank and every refused job.
        with suppress(OSError):
            folder.path.rmdir()


def _resume(folder: Path, overrides: list[str]) -> None:
    stored = RunFolder(folder).config()
    config = cast(
        Config, OmegaConf.to_container(OmegaConf.merge(stored, OmegaConf.from_dotlist(overrides)))
    )
    if not same_job(stored, config) or not isinstance(config["logger"], dict):
        raise UserError(
            "A resumed run keeps its settings, its schedule included. "
            "Only hardware settings, such as trainer.devices, may change."
        )
    _train(config, RunFolder(folder.absolute()))


def _train(config: Config, folder: RunFolder) -> None:
    try:
        from graphcf.experiment.job import run_job
        from graphcf.experiment.summary import show_run

        run_job(config, folder)
    except BaseException as error:
        is_resumable = folder.is_started and not folder.is_finished
        if is_resumable and isinstance(error, terminal.Interrupted):
            log.warning("\nStopped. To go on: graphcf train %s", shlex.quote(f"resume={folder}"))
        raise
    if Ranks.is_first():
        show_run(folder)
