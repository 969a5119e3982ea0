"""Fast graph collaborative filtering. `fit` trains a model, and `load` opens one without torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphcf import forking  # noqa: F401 (it must see every fork)
from graphcf.errors import UserError

if TYPE_CHECKING:
    from graphcf.experiment.api import fit
    from graphcf.experiment.evaluating import evaluate
    from graphcf.experiment.reopening import export_split, load_module
    from graphcf.experiment.tune import tune as tune
    from graphcf.reports import compare
    from graphcf.serve.publishing import publish
    from graphcf.serve.recommender import Recommender, load
    from graphcf.serve.service import service as service

# `service` and `tune` need extras, so a star does not import them.
__all__ = [
    "Recommender",
    "UserError",
    "compare",
    "evaluate",
    "export_split",
    "fit",
    "load",
    "load_module",
    "publish",
]

_HOMES = {
    "Recommender": "serve.recommender",
    "compare": "reports",
    "evaluate": "experiment.evaluating",
    "export_split": "experiment.reopening",
    "fit": "experiment.api",
    "load": "serve.recommender",
    "load_module": "experiment.reopening",
    "publish": "serve.publishing",
    "service": "serve.service",
    "tune": "experiment.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphcf' has no attribute '{name}'")
    return getattr(import_module(f"graphcf.{_HOMES[name]}"), name)
