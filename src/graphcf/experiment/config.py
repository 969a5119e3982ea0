"""From arguments to a plain, resolved config."""

import copy
import hashlib
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from functools import reduce
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf
lazy import torch

from graphcf.errors import UserError
from graphcf.experiment.arguments import explained, for_hydra, merge_value, quoted
from graphcf.experiment.asked import Asked
from graphcf.runs.identity import leaves
from graphcf.runs.migration import CONFIG_FORMAT, Config, migrated_best

_PACKAGED = Path(__file__).parents[1] / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"
PATHS = ("path", "valid_path", "test_path", "items")
_STAND_INS = {"Model": "LightGCN", "Ranker": "Popularity"}


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def job_digest(overrides: Sequence[str]) -> str:
    return digest(" ".join(sorted(overrides)))


def _job_folder(overrides: Sequence[str], fixed: Sequence[str]) -> str:
    """The swept values for people, and a digest of all settings to keep jobs apart."""
    pairs = (each.partition("=")[::2] for each in overrides)
    swept = [f"{k.split('.')[-1]}-{Path(v).name}" for k, v in pairs if k not in fixed]
    words = re.sub(r"[^\w.]+", "-", "_".join(swept), flags=re.ASCII)[:100].strip(".-")
    return f"{words or 'job'}_{job_digest(overrides)}"


def _gpu_count() -> int:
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


def compose(
    arguments: Sequence[str], command: str | None = None, values: Mapping[str, Any] = frozendict()
) -> tuple[Config, Asked]:
    """The config of a command line and of Python `values`, also inside another Hydra program."""
    arguments, outer = for_hydra(arguments) + own_configs(), GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with explained(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            config = hydra.compose("graphcf", arguments, return_hydra_config=True)
            job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            asked = Asked.of(config.hydra)
            for key, value in values.items():
                merge_value(job, key, value)
                asked.typed.add(key.lstrip("+"))
            return resolved(job, asked, command), asked
    finally:
        GlobalHydra.instance().hydra = outer


def resolved(composed: DictConfig, asked: Asked, command: str | None) -> Config:
    """Plain values and absolute paths, with labels that say what runs and where it came from."""
    asked.require_compatible()
    config = cast(Config, OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    config = _with_older_best(config, asked)
    for key in PATHS:
        if config["data"].get(key) is not None:
            config["data"][key] = str(Path(str(config["data"][key])).expanduser().absolute())
    config["members"] = config["members"] if config["blend"] else None
    config["name"] = config["name"] or _model_label(config, asked)
    config["dataset"] = config["dataset"] or _data_label(config["data"], asked)
    origin = {"graphcf": version("graphcf"), "command": command}
    return {"format": CONFIG_FORMAT, "origin": origin} | config


def _with_older_best(config: Config, asked: Asked) -> Config:
    """A study's `experiment=best` is a stored config, and is migrated as one."""
    file = asked.file("experiment")
    if not (file and file.stem == "best" and (file.parents[1] / "study.log").exists()):
        return config
    stored = cast(Config, OmegaConf.to_container(OmegaConf.create(asked.experiment), resolve=True))
    best = {key: value for key, value in migrated_best(stored).items() if key in config}
    typed = {key: value for key, value in leaves(config) if asked.has_typed(key)}
    return changed(config | best | {"members": best.get("members") or config["members"]}, typed)


def changed(config: Config, values: Mapping[str, Any]) -> Config:
    """A copy with other values for these dotted keys."""
    config = copy.deepcopy(config)
    for key, value in values.items():
        *groups, name = key.split(".")
        reduce(lambda part, group: part.setdefault(group, {}), groups, config)[name] = value
    return config


def nearest_built_in(kind: type) -> str:
    """The name in conf/model of this class, or of the nearest one that it extends."""
    files = sorted(CONF.glob("model/*.yaml"))  # `buir` comes before `buir_id`.
    targets = {file.stem: yaml.safe_load(file.read_bytes()).get("_target_") for file in files}
    for base in (each for each in kind.__mro__ if each.__module__.startswith("graphcf.")):
        target = f"graphcf.models.{_STAND_INS.get(base.__name__, base.__name__)}"
        if name := next((name for name in targets if targets[name] == target), None):
            return name
    raise UserError(f"{kind.__name__} must extend graphcf.models.Model or TrainingFree.")


def _model_label(config: Config, asked: Asked) -> str:
    name = asked.choices["model"]
    if asked.replaces_class:
        name = str(config["model"]["_target_"]).rpartition(".")[2]
    return f"{name}+blend" if config["blend"] and name != "blend" else name


def _data_label(data: Config, asked: Asked) -> str:
    if asked.is_own("data") and not asked.typed & {"data.preset", "data.path"}:
        return asked.choices["data"]
    return data.get("preset") or Path(data.get("path") or asked.choices["data"]).name
