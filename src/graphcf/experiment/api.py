"""`graphcf.fit`."""

import logging
import tempfile
import threading
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from graphcf import models
from graphcf.errors import UserError
from graphcf.experiment.config import CONF, PATHS, compose, nearest_built_in
from graphcf.experiment.job import run_job
from graphcf.experiment.stored import completed, described
from graphcf.experiment.summary import caveats, explanations
from graphcf.forking import require_threads
from graphcf.models import Model, Ranker
from graphcf.output import as_path
from graphcf.runs.folder import RunFolder
from graphcf.serve.recommender import Recommender, load
from graphcf.terminal import show_messages

log = logging.getLogger(__name__)

# Hydra's state and torch's generator belong to the whole process.
_ONE_AT_A_TIME = threading.RLock()


def fit(
    source: Any,
    model: str | Ranker = "blend",
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    time: str | int | None = None,
    quantity: str | int | None = None,
    items: Any = None,
    seed: int = 0,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Recommender:
    """Train on a path, a pandas or polars frame, an Arrow table or a scipy matrix.

    `model` is a name, or an object whose class and settings are used. The object is not changed.
    `items` is the catalogue, as a path or a frame.
    Columns are found by their usual names unless given. `settings` takes any key of the command
    line, such as `{"trainer.max_epochs": 20}`. With `out`, the run folder is kept there.
    """
    if not logging.getLogger().hasHandlers():
        show_messages()
    model, given = (model, {}) if isinstance(model, str) else _as_settings(model)
    given |= {"seed": seed} | dict(_flat(settings or {})) | {"data.path": source}
    columns = {
        "user": user,
        "item": item,
        "rating": rating,
        "time": time,
        "quantity": quantity,
        "items": items,
    }
    given |= {f"data.{key}": value for key, value in columns.items() if value is not None}
    frames = {
        key: given.pop(f"data.{key}")
        for key in PATHS
        if not isinstance(given.get(f"data.{key}"), str | PathLike | None)
    }
    named = [key for key, value in given.items() if not isinstance(value, dict)]
    groups = {key: given.pop(key) for key in named if (CONF / key.lstrip("+~")).is_dir()}
    arguments = ["data=file", f"model={model}"]
    arguments += [
        key if key[0] == "~" else f"{key}={each or 'null'}" for key, each in groups.items()
    ]
    require_threads()
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        config, _ = compose(arguments, f"graphcf.fit: {' '.join(arguments)} {given}", given)
        folder = as_path("out", out or scratch).absolute()
        run_job(completed(config), RunFolder(folder), **frames)
        recommender = load(folder)
    for line in explanations(recommender.result or {}):
        log.info(line)
    for caveat in caveats(recommender.result or {}):
        log.warning(caveat)
    return recommender


def _as_settings(model: Ranker) -> tuple[str, dict[str, Any]]:
    """The nearest built-in model's name, and the settings that turn it into this one."""
    if not isinstance(model, Ranker):
        raise UserError(f"model is {model!r}, but should be a name or an object, such as NCL().")
    name, kind = nearest_built_in(type(model)), type(model)
    is_built_in = getattr(models, kind.__name__, None) is kind
    settings = {"+model": described(model), "name": name if is_built_in else kind.__name__}
    if isinstance(model, Model):
        settings |= {f"data.{key}": value for key, value in model.batches._asdict().items()}
        settings |= {"length": "long"} if model.batches == Model.batches else {}
    return name, settings


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys. Beside a `_target_`, they may be new to the config."""
    if "_target_" in tree and not prefix.startswith(("+", "trainer.")):
        prefix = f"++{prefix}"
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
