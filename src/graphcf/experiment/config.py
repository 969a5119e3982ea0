"""From arguments to a plain, resolved config."""

import hashlib
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf

from graphcf.errors import UserError
from graphcf.experiment.arguments import explained, for_hydra, quoted
from graphcf.runs.identity import Config

_PACKAGED = Path(__file__).parents[1] / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"
PATHS = ("path", "valid_path", "test_path")


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _job_folder(overrides: Sequence[str], fixed: str) -> str:
    """The swept values for people, and a digest of all settings to keep jobs apart."""
    pairs = (each.partition("=")[::2] for each in overrides)
    swept = [f"{k.split('.')[-1]}-{Path(v).name}" for k, v in pairs if k not in fixed.split()]
    words = re.sub(r"[^\w.]+", "-", "_".join(swept), flags=re.ASCII)[:100].strip(".-")
    return f"{words or 'job'}_{digest(' '.join(sorted(overrides)))}"


def _gpu_count() -> int:
    import torch

    return max(torch.cuda.device_count(), 1)


OmegaConf.register_new_resolver("graphcf.token", lambda: secrets.token_hex(3), use_cache=True)
OmegaConf.register_new_resolver("graphcf.job_folder", _job_folder)
OmegaConf.register_new_resolver("graphcf.gpu_count", _gpu_count)


def own_configs() -> list[str]:
    """The argument that adds the `conf` folder where the user works, if there is one."""
    folder = Path.cwd() / "conf"
    if not folder.is_dir() or (folder / "graphcf.yaml").exists():
        return []
    for file in folder.glob("*/*.yaml"):
        if (CONF / file.relative_to(folder)).exists():
            raise UserError(
                f"{file} has a built-in config's name, so Hydra would ignore it. Rename it."
            )
    return [f"hydra.searchpath=[{quoted(f'file://{folder}')}]"]


def compose(arguments: Sequence[str]) -> tuple[Config, dict[str, str]]:
    """The command line's config and choice in each group, also inside another Hydra program."""
    arguments, outer = for_hydra(arguments) + own_configs(), GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with explained(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            config = hydra.compose("graphcf", arguments, return_hydra_config=True)
            choices = dict(config.hydra.runtime.choices)
            job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            return resolved(job, choices), choices
    finally:
        GlobalHydra.instance().hydra = outer


def resolved(composed: DictConfig, choices: Mapping[str, str]) -> Config:
    config = cast(Config, OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    config["name"] = config["name"] or choices["model"]
    for key in PATHS:
        if config["data"].get(key) is not None:
            config["data"][key] = str(Path(str(config["data"][key])).expanduser().absolute())
    is_file = choices["data"] == "file" and config["data"]["path"]
    config["dataset"] = config["dataset"] or (
        Path(config["data"]["path"]).name if is_file else choices["data"]
    )
    return config
