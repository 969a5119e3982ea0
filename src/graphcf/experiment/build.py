"""From a config to objects."""

import inspect
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from hydra.utils import get_object

from graphcf import models, nn
from graphcf.errors import UserError, suggest
from graphcf.runs.migration import Config
from graphcf.training.recipe import Recipe

_GIVEN: WeakValueDictionary[str, type] = WeakValueDictionary()


def build(node: Any, key: str, **extra: Any) -> Any:
    """Call each `_target_`, innermost first.

    Hydra's `instantiate` would wrap users' errors, copy data frames and read `${` in paths.
    """
    if isinstance(node, list):
        return [build(each, key) for each in node]
    if not isinstance(node, dict):
        return node
    arguments = {k: build(v, f"{key}.{k}") for k, v in node.items() if k != "_target_"} | extra
    if "_target_" not in node:
        return arguments
    target = find_target(node["_target_"], key)
    accepted = inspect.signature(target.__init__ if isinstance(target, type) else target).parameters  # type: ignore[misc]
    if not any(each.kind is each.VAR_KEYWORD for each in accepted.values()):
        for name in arguments.keys() - accepted.keys():
            raise UserError(f"There is no setting {key}.{name}.{suggest(name, accepted)}")
    return target(**arguments)


def recipe(config: Config) -> Recipe:
    settings = {each.name: config[each.name] for each in fields(Recipe)}
    built = {key: build(config[key], key) for key in ("trainer", "members", "metrics")}
    return Recipe(**settings | built)


def logger_for(config: Config, folder: Path) -> Any:
    if not config["logger"]:
        return None
    logger = build(config["logger"], "logger", save_dir=str(folder))
    logger.log_hyperparams(config)
    return logger


def target_of(kind: type) -> str:
    """A `_target_` that finds this class in this process, even if no import could."""
    exporters = (each.__name__ for each in (models, nn) if getattr(each, kind.__name__, 0) is kind)
    path = f"{next(exporters, kind.__module__)}.{kind.__name__}"
    _GIVEN[path] = kind
    return path


def find_target(path: str, key: str) -> Any:
    if path in _GIVEN:
        return _GIVEN[path]
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return get_object(path)
    except ImportError as error:
        cause = error.__cause__ or error
        raise UserError(
            f"Cannot import {key}._target_={path} from {Path.cwd()}: {cause}"
        ) from error
