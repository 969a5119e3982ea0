"""Running plain functions as a sweep's jobs, so that Hydra's launchers spread them."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import hydra
from omegaconf import DictConfig

from graphcf import terminal
from graphcf.experiment.arguments import explained, for_hydra
from graphcf.experiment.config import CONF, own_configs


def through_hydra(task: Callable[[DictConfig], None], arguments: list[str]) -> None:
    # Hydra's launchers and flags are only to be had through its own reading of these two.
    sys.argv[1:], os.environ["HYDRA_FULL_ERROR"] = own_configs() + arguments, "1"
    with explained():
        hydra.main(str(CONF), "graphcf", version_base="1.3")(task)()


def launch(jobs: Sequence[Callable[[], None]], settings: Sequence[str], folder: Path) -> None:
    """One after another, unless the settings choose a launcher."""
    if not any(each.startswith("hydra/launcher") for each in settings):
        for job in jobs:
            job()
    elif jobs:

        def task(config: DictConfig) -> None:
            terminal.show_messages()
            jobs[config.job]()

        sizes = [each for each in settings if each.startswith(("hydra", "trainer"))]
        sweep = [f"hydra.sweep.dir={folder / '.launcher'}", "hydra.sweep.subdir=."]
        sweep += ["~hydra.callbacks.summary", f"+job=range({len(jobs)})", "--multirun"]
        through_hydra(task, for_hydra(sizes + sweep))
