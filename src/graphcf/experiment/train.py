"""`graphcf train`: one job, a sweep or a resume."""

import atexit
import gc
import logging
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from graphcf import terminal
from graphcf.errors import UserError
from graphcf.experiment.arguments import for_hydra, quoted, unquoted
from graphcf.experiment.asked import Asked
from graphcf.experiment.config import (
    changed,
    job_digest,
    resolved,
)
from graphcf.experiment.launching import through_hydra
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.runs.identity import differences, leaves
from graphcf.runs.migration import Config
lazy from graphcf.experiment.job import run_job
lazy from graphcf.experiment.stored import completed, revived
lazy from graphcf.experiment.summary import show_run
lazy from graphcf.experiment.sweep import run_sweep_job

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    if resume := [each for each in arguments if each.startswith("resume=")]:
        rest = [each for each in arguments if each not in resume]
        return _resume(Path(unquoted(resume[-1].removeprefix("resume="))), rest)
    command = shlex.join(["graphcf", "train", *arguments])
    arguments = for_hydra(arguments, sweep=not {"-m", "--multirun"}.isdisjoint(arguments))
    settings = [each for each in arguments if re.match(r"~|[^-].*=", each)]
    # The same sweep gets the same folder, however it is launched, and so skips finished jobs.
    sweep = job_digest([each for each in settings if not each.startswith("hydra")])
    fixed = ",".join(quoted(each.partition("=")[0]) for each in settings if "," not in each)
    naming = [
        f"hydra.callbacks.summary.sweep='{sweep}'",
        f"hydra.job.config.override_dirname.exclude_keys=[{fixed}]",
    ]
    flags = [each for each in arguments if each not in settings]

    def task(composed: DictConfig) -> None:
        _task(composed, command)

    if "--hydra-help" in flags:  # Hydra shows it without our config.
        naming = []
    try:
        through_hydra(task, naming + settings + flags)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from error


def complete(arguments: Sequence[str]) -> None:
    """Hydra's shell completion, which expects the settings right after the program's name."""
    line, is_train = re.subn(r"^\s*(\S+)\s+train\s", r"\1 ", os.environ.get("COMP_LINE", ""))
    if is_train or not line:
        os.environ["COMP_LINE"] = line
        main(arguments)


def _task(composed: DictConfig, command: str) -> None:
    terminal.show_messages()
    _import_quickly()
    runtime = HydraConfig.get()
    asked, folder = Asked.of(runtime), RunFolder(Path(runtime.runtime.output_dir))
    try:
        config = resolved(composed, asked, command)
        if runtime.mode == RunMode.MULTIRUN:
            return run_sweep_job(config, folder)
        _train(completed(config), folder)
    finally:
        # Hydra makes a folder for every rank and every refused job.
        with suppress(OSError):
            folder.path.rmdir()


@cache
def _import_quickly() -> None:
    """Import torch without the collections that would keep walking through its modules."""
    gc.disable()
    try:
        import_module("graphcf.experiment.job")
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # Triton reports what is left at exit as leaks.


def _resume(path: Path, overrides: list[str]) -> None:
    folder = RunFolder(path.absolute())
    stored = revived(folder)
    values = cast(Config, OmegaConf.to_container(OmegaConf.from_dotlist(overrides)))
    config = changed(stored, dict(leaves(values)))
    if differences(stored, config) or not isinstance(config["logger"], dict):
        raise UserError(
            "A resumed run keeps its settings, its schedule included. "
            "Only hardware settings, such as trainer.devices, may change."
        )
    if config["code"]:
        config["code"] = completed(config)["code"]
    _train(config, folder)


def _train(config: Config, folder: RunFolder) -> None:
    try:
        run_job(config, folder)
    except terminal.Interrupted:
        if folder.is_started and not folder.is_finished:
            log.warning("\nStopped. To go on: graphcf train %s", shlex.quote(f"resume={folder}"))
        raise
    if Ranks.is_first():
        show_run(folder)
