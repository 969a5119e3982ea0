"""Fast graph collaborative filtering. `fit` trains a model, and `load` opens one without torch."""

from graphcf import forking  # noqa: F401 (it must see every fork)
from graphcf.errors import UserError
lazy from graphcf.experiment.api import fit
lazy from graphcf.experiment.evaluating import evaluate
lazy from graphcf.experiment.reopening import export_split, load_module
lazy from graphcf.experiment.tune import tune as tune
lazy from graphcf.reports import compare
lazy from graphcf.serve.publishing import publish
lazy from graphcf.serve.recommender import Recommender, load
lazy from graphcf.serve.service import service as service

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
