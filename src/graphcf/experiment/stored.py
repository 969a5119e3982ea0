"""Configs on their way into a folder, and back out of one."""

import dataclasses
import inspect
import logging
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger
from pytorch_lightning.profilers import Profiler
from pytorch_lightning.strategies import Strategy
from torch import nn

from graphcf.errors import UserError
from graphcf.experiment.asked import Asked
from graphcf.experiment.build import find_target
from graphcf.runs.code import Sources, fingerprint, own_sources
from graphcf.runs.identity import differences, leaves, with_surroundings
from graphcf.runs.migration import Config, migrated
from graphcf.settings import Configurable

log = logging.getLogger(__name__)

_BUILDABLE = Configurable, nn.Module, Callback, Logger, Strategy, Profiler


def code_of(config: Config) -> Sources:
    """The user's own files behind whatever can change the result."""
    parts = {key: config[key] for key in ("model", "members", "data", "trainer", "metrics")}
    return own_sources(find_target(path, key) for key, path in _targets(parts, ""))


def completed(config: Config) -> Config:
    """With its code's fingerprint, and with the defaults that a later release might change."""
    parts = {key: _with_defaults(config[key], key) for key in ("model", "data")}
    return config | parts | {"code": fingerprint(code_of(config))}


def revived(stored: Config, folder: Path) -> Config:
    """A stored config as this release builds it. It may come from anyone, so it builds little."""
    for key, path in _targets(stored, ""):
        target = find_target(path, key) if _is_safe_to_import(str(path), folder) else None
        if not (isinstance(target, type) and issubclass(target, _BUILDABLE)):
            raise UserError(
                f"The config in {folder} asks for {key}._target_={path}. A stored config may only "
                "build models, encoders, data modules, callbacks, loggers and strategies, from "
                "code outside its folder."
            )
    return migrated(stored, _giver)


def adopted(
    stored: Config, config: Config, asked: Asked, folder: Path, is_named: bool = True
) -> Config:
    """The stored job if only another release's defaults tell it from this one, else this one.

    Unless the folder `is_named` for the command, a setting that the stored job has may have been
    typed for it, so only those that it lacks can be defaults.
    """
    release = migrated(stored)["origin"]["graphcf"]
    changed = differences(stored, config)
    is_renamed = stored["name"].partition("+")[0] != config["name"].partition("+")[0]
    is_other_job = (
        release == config["origin"]["graphcf"]
        or changed & {"code", "data.preset", "seed"}
        or (not is_named and changed & dict(leaves(stored)).keys())
        or any(map(asked.has_set, changed))
        or (is_renamed and ("model" in asked.typed or "model._target_" in changed))
    )
    if not changed or is_other_job:
        return config
    log.info("%s keeps the settings that graphcf %s gave it.", folder, release)
    return with_surroundings(revived(stored, folder), config)


def _targets(node: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, list):
        for each in node:
            yield from _targets(each, key)
    elif isinstance(node, dict):
        if "_target_" in node:
            yield key, node["_target_"]
        for name, each in node.items():
            yield from _targets(each, f"{key}.{name}".lstrip("."))


def _is_safe_to_import(path: str, folder: Path) -> bool:
    """Importing runs code: a program's `__main__`, or a file that came with the folder."""
    top = path.partition(".")[0]
    if top in sys.stdlib_module_names or ".__" in path:
        return False
    spec = None if top in sys.modules else PathFinder.find_spec(top, [*sys.path, str(Path.cwd())])
    if spec is None:
        return True
    # A package's submodule is as close to the folder as the path's own words lead.
    root = Path(next(iter(spec.submodule_search_locations or []), spec.origin or "")).parent
    return not root.joinpath(*path.split(".")[:-1]).resolve().is_relative_to(folder.resolve())


def _giver(part: Config, name: str) -> str | None:
    """The nearest class of graphcf's that has this setting, unless the user's own declares it."""
    for base in find_target(part["_target_"], name).__mro__ if "_target_" in part else ():
        if base.__module__.startswith("graphcf."):
            return base.__name__ if name in getattr(base, "__dataclass_fields__", ()) else None
        if name in inspect.get_annotations(base):
            break
    return None


def _with_defaults(part: Config, key: str) -> Config:
    target, defaults = find_target(part["_target_"], key) if "_target_" in part else None, {}
    for setting in dataclasses.fields(target) if dataclasses.is_dataclass(target) else ():
        if setting.init and setting.name not in part:
            make = setting.default_factory
            value = setting.default if make is dataclasses.MISSING else make()
            if _is_plain(value):
                defaults[setting.name] = _described(value)
    inner = {k: _with_defaults(v, f"{key}.{k}") for k, v in part.items() if isinstance(v, dict)}
    return part | inner | defaults


def _is_plain(value: Any) -> bool:
    if isinstance(value, Configurable) and type(value).__module__.startswith("graphcf."):
        return True
    return value is None or type(value) in (bool, int, float, str)


def _described(value: Any) -> Any:
    if not isinstance(value, Configurable):
        return value
    settings = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}  # type: ignore[arg-type]
    return {"_target_": f"{type(value).__module__}.{type(value).__name__}"} | settings
