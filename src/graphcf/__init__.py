"""Fast graph collaborative filtering. `fit` trains a model, and `load` opens one without torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphcf import forking  # noqa: F401 (it must see every fork)
from graphcf.errors import UserError

if TYPE_CHECKING:
    from graphcf.experiment.api import fit
    from graphcf.serve.recommender import Recommender, load

__all__ = ["Recommender", "UserError", "fit", "load"]

_HOMES = {"fit": "experiment.api", "load": "serve.recommender", "Recommender": "serve.recommender"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphcf' has no attribute '{name}'")
    return getattr(import_module(f"graphcf.{_HOMES[name]}"), name)
