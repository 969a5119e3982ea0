"""Configs on their way into a folder, and back out of one."""

import dataclasses
import inspect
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

from graphcf.blend import Members
from graphcf.errors import UserError
from graphcf.experiment.build import find_target, target_of
from graphcf.runs.code import Sources, fingerprint, own_sources
from graphcf.runs.folder import RunFolder
from graphcf.runs.migration import Config
from graphcf.settings import Configurable

_BUILDABLE = Configurable, Members, nn.Module, Callback, Logger, Strategy, Profiler


def code_of(config: Config) -> Sources:
    """The user's own files behind whatever can change the result."""
    parts = {key: config[key] for key in ("model", "members", "data", "trainer", "metrics")}
    return own_sources(find_target(path, key) for key, path in _targets(parts, ""))


def completed(config: Config) -> Config:
    """With its code's fingerprint, and with the defaults that a later release might change."""
    parts = {
        key: config[key] and _with_defaults(config[key], key)
        for key in ("model", "members", "data")
    }
    return config | parts | {"code": fingerprint(code_of(config))}


def revived(folder: RunFolder) -> Config:
    """A stored config to build."""
    require_buildable(folder.config(), folder.path)
    return folder.config(ancestor)


def require_buildable(stored: Config, folder: Path) -> None:
    """A stored config may come from anyone, so it may build little."""
    for key, path in _targets(stored, ""):
        target = find_target(path, key) if _is_safe_to_import(str(path), folder) else None
        if not (isinstance(target, type) and issubclass(target, _BUILDABLE)):
            raise UserError(
                f"The config in {folder} asks for {key}._target_={path}. A stored config may only "
                "build models, encoders, signals, data modules, callbacks, loggers and strategies, "
                "from code outside its folder."
            )


def ancestor(part: Config, setting: str) -> str | None:
    """For the migration: the nearest class of graphcf's, unless the user's declares the setting.

    It looks only at modules that are imported already, so it runs no code that a folder names.
    """
    module, _, name = str(part.get("_target_")).rpartition(".")
    for base in getattr(getattr(sys.modules.get(module), name, None), "__mro__", ()):
        if base.__module__.startswith("graphcf."):
            return base.__name__
        if setting in inspect.get_annotations(base):
            break
    return None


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
    packages = spec.submodule_search_locations or ()
    places = [Path(each, *path.split(".")[1:-1]) for each in packages] or [Path(spec.origin or "")]
    return not any(place.resolve().is_relative_to(folder.resolve()) for place in places)


def _with_defaults(part: Config, key: str) -> Config:
    target, defaults = find_target(part["_target_"], key) if "_target_" in part else None, {}
    for setting in dataclasses.fields(target) if dataclasses.is_dataclass(target) else ():
        if setting.init and setting.name not in part:
            make = setting.default_factory
            value = setting.default if make is dataclasses.MISSING else make()
            if _is_plain(value):
                defaults[setting.name] = described(value)
    inner = {k: _with_defaults(v, f"{key}.{k}") for k, v in part.items() if isinstance(v, dict)}
    return part | inner | defaults


def _is_plain(value: Any) -> bool:
    if isinstance(value, Configurable) and type(value).__module__.startswith("graphcf."):
        return True
    return value is None or type(value) in (bool, int, float, str)


def described(value: Any) -> Any:
    """The config that builds an object like this one."""
    if not isinstance(value, Configurable):
        return value
    names = (each.name for each in dataclasses.fields(value))  # type: ignore[arg-type]
    settings = {name: described(getattr(value, name)) for name in names}
    return {"_target_": target_of(type(value))} | settings
