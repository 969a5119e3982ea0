"""A whole job: fit, score, refit if asked, and fill the run folder."""

import logging
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Literal

import torch
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from graphcf.data.split import Split
from graphcf.evaluation.holdout import CURVES, Holdout, Scores
from graphcf.models import Ranker
from graphcf.models.ranking import rank_holdout
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.scoring.scorers import BlendScorer, most_popular
from graphcf.scoring.store import SavedModel
from graphcf.training.blending import blended
from graphcf.training.checkpoints import require_same_data
from graphcf.training.curves import Curves
from graphcf.training.datamodule import DataModule
from graphcf.training.recipe import Fitted, Recipe

log = logging.getLogger(__name__)


def run(
    recipe: Recipe,
    make_model: Callable[[], Ranker],
    data: DataModule,
    folder: RunFolder,
    make_logger: Callable[[], Logger | None] = lambda: None,
    callbacks: Sequence[Callback] = (),
) -> None:
    """Go on from whatever the folder already holds. Only rank 0 writes."""
    model, start = make_model(), time.perf_counter()
    split, loaded = data.parts, time.perf_counter() - start
    if folder.is_finished:
        require_same_data(folder.result()["data"], split.fingerprints, folder.path)
        return log.info("%s is already finished. Delete it to train it again.", folder)
    writes = Ranks.is_first()
    logger, status = make_logger() if writes else None, "failed"
    try:
        curves = Curves(folder.curves_file if writes else None, logger)
        fitted = recipe.fit(model, data, folder.checkpoint, curves, None, callbacks)
        start = time.perf_counter()
        fitted = blended(fitted, recipe, data)
        trained, start = curves.seconds + time.perf_counter() - start, time.perf_counter()
        valid, test = score(fitted, split, "valid"), score(fitted, split, "test")
        popular = score(Fitted(most_popular(split.train)), split, "test")
        seconds = {"load": loaded, "train": trained, "eval": time.perf_counter() - start}
        if not fitted.steps:
            curves.rows[0] |= {f"valid/{k}": v for k, v in valid.overall.items() if k in CURVES}
        curves.publish()
        result = _result(recipe, split, fitted, valid, test, popular) | {"seconds": seconds}
        if isinstance(blend := fitted.scorer, BlendScorer):
            shares = round(1 - blend.weight, 9), blend.weight
            result["members"] = dict(zip((type(model).__name__, "GFCF"), shares, strict=True))
        refit = data.preset is None if recipe.refit is None else recipe.refit
        result["refitted"] = bool(refit and split.train.nnz < len(data.pairs))
        if result["refitted"]:
            start, data = time.perf_counter(), data.with_everything_in_train()
            fitted = _refit(recipe, make_model(), data, folder, fitted)
            seconds["refit"] = time.perf_counter() - start
        if logger is not None:
            logger.log_metrics({f"test/{name}": value for name, value in test.overall.items()})
        if writes:
            arrays = {"per_user": test.per_user, "per_item": test.per_item} if test.overall else {}
            folder.finish(_saved(recipe.name, fitted, data), arrays, result)
        status = "success"
    finally:
        if logger is not None:
            logger.finalize(status)


def score(fitted: Fitted, split: Split, part: Literal["valid", "test"]) -> Scores:
    if not getattr(split, part).nnz:
        return Scores()
    holdout = Holdout(split, part)
    return holdout.scores(rank_holdout(fitted.scorer, holdout, fitted.device))


def _refit(
    recipe: Recipe, model: Ranker, data: DataModule, folder: RunFolder, chosen: Fitted
) -> Fitted:
    """The same schedule on all the data, up to the chosen epoch and with the chosen blend."""
    log.info(
        "Refitting on all %s pairs, so that the saved model ignores none.", f"{len(data.pairs):,}"
    )
    fitted = recipe.fit(model, data, folder.refit_checkpoint, Curves(), chosen.epoch)
    weight = chosen.scorer.weight if isinstance(chosen.scorer, BlendScorer) else 0
    return blended(fitted, replace(recipe, blend=weight), data)


def _result(
    recipe: Recipe, split: Split, fitted: Fitted, valid: Scores, test: Scores, popular: Scores
) -> dict[str, Any]:
    packages = "graphcf", "torch", "pytorch-lightning", "numba", "numpy"
    is_gpu = fitted.device.type == "cuda"
    return {
        "model": recipe.name,
        "dataset": recipe.dataset,
        "seed": recipe.seed,
        "valid": valid.overall,
        "test": test.overall,
        "popularity": popular.overall,
        "data": split.counts | split.fingerprints,
        "steps": fitted.steps,
        "best_epoch": fitted.epoch,
        "blend": fitted.scorer.weight if isinstance(fitted.scorer, BlendScorer) else 0,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        "device": torch.cuda.get_device_name(fitted.device) if is_gpu else fitted.device.type,
        "ranks": Ranks.planned(recipe.trainer).count,
    }


def _saved(name: str, fitted: Fitted, data: DataModule) -> SavedModel:
    split = data.parts
    ids = split.user_ids, split.item_ids
    return SavedModel(name, fitted.scorer, *ids, split.history, data.reading(), split.unwanted)
