"""A whole job: fit, score, refit if asked, and fill the run folder."""

import json
import logging
import platform
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from graphcf.data.split import Split
from graphcf.evaluation.holdout import CURVES, Holdout, Scores
from graphcf.models import GFCF, Ranker
from graphcf.models.blend import best_weight
from graphcf.models.ranking import rank_holdout
from graphcf.output import whole, write_text
from graphcf.reports.runs import RESULT_FORMAT
from graphcf.serve.scorers import BlendScorer, most_popular
from graphcf.serve.store import SavedModel
from graphcf.training import hardware
from graphcf.training.checkpoints import require_same_data
from graphcf.training.curves import Curves
from graphcf.training.datamodule import DataModule
from graphcf.training.recipe import Fitted, Recipe

log = logging.getLogger(__name__)


def run(
    recipe: Recipe,
    make_model: Callable[[], Ranker],
    data: DataModule,
    folder: Path,
    make_logger: Callable[[], Logger | None] = lambda: None,
    callbacks: Sequence[Callback] = (),
) -> None:
    """Go on from whatever the folder already holds. Only rank 0 writes."""
    model, start = make_model(), time.perf_counter()
    split, loaded = data.parts, time.perf_counter() - start
    if (done := folder / "result.json").exists():
        require_same_data(
            json.loads(done.read_bytes())["data"]["fingerprint"], split.fingerprint, done
        )
        return log.info("%s is already finished. Delete it to train it again.", folder)
    writes = not hardware.launched_rank()
    logger, status = make_logger() if writes else None, "failed"
    try:
        curves = Curves(folder / "metrics.csv" if writes else None, logger)
        fitted = recipe.fit(model, data, folder / "checkpoints/last.ckpt", curves, None, callbacks)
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
        refit = data.preset is None if recipe.refit is None else recipe.refit
        result["refitted"] = bool(refit and split.train.nnz < len(data.pairs))
        if result["refitted"]:
            start, data = time.perf_counter(), data.with_everything_in_train()
            fitted = _refit(recipe, make_model(), data, folder, fitted)
            seconds["refit"] = time.perf_counter() - start
        if logger is not None:
            logger.log_metrics({f"test/{name}": value for name, value in test.overall.items()})
        if writes:
            _write(folder, recipe.name, fitted, data, test, result)
        status = "success"
    finally:
        if logger is not None:
            logger.finalize(status)


def score(fitted: Fitted, split: Split, part: Literal["valid", "test"]) -> Scores:
    if not getattr(split, part).nnz:
        return Scores()
    holdout = Holdout(split, part)
    return holdout.scores(rank_holdout(fitted.scorer, holdout, fitted.device))


def blended(fitted: Fitted, recipe: Recipe, data: DataModule) -> Fitted:
    if not recipe.blend:
        return fitted
    graph_filter, weight = GFCF(), recipe.blend
    graph_filter.build(data.graph)
    first, second = fitted.scorer, graph_filter.scorer()
    if weight == "auto" and not data.parts.valid.nnz:
        log.warning("There is no validation part to choose the blend on, so it is half and half.")
        weight = 0.5
    if isinstance(weight, str):
        holdout = Holdout(data.parts, "valid", data.valid_users)
        weight = best_weight(first, second, holdout, recipe.monitor)
        log.info("On validation, GF-CF's best share of the blend is %g.", weight)
    return fitted._replace(scorer=BlendScorer(first.train, first, second, weight))


def _refit(recipe: Recipe, model: Ranker, data: DataModule, folder: Path, chosen: Fitted) -> Fitted:
    """The same schedule on all the data, up to the chosen epoch and with the chosen blend."""
    log.info(
        "Refitting on all %s pairs, so that the saved model ignores none.", f"{len(data.pairs):,}"
    )
    fitted = recipe.fit(model, data, folder / "checkpoints/refit.ckpt", Curves(), chosen.epoch)
    weight = chosen.scorer.weight if isinstance(chosen.scorer, BlendScorer) else 0
    return blended(fitted, replace(recipe, blend=weight), data)


def _result(
    recipe: Recipe, split: Split, fitted: Fitted, valid: Scores, test: Scores, popular: Scores
) -> dict[str, Any]:
    packages = "graphcf", "torch", "pytorch-lightning", "numba", "numpy"
    is_gpu = fitted.device.type == "cuda"
    return {
        "format": RESULT_FORMAT,
        "model": recipe.name,
        "dataset": recipe.dataset,
        "seed": recipe.seed,
        "valid": valid.overall,
        "test": test.overall,
        "popularity": popular.overall,
        "data": split.counts | {"fingerprint": split.fingerprint},
        "steps": fitted.steps,
        "best_epoch": fitted.epoch,
        "blend": fitted.scorer.weight if isinstance(fitted.scorer, BlendScorer) else 0,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        "device": torch.cuda.get_device_name(fitted.device) if is_gpu else fitted.device.type,
        "ranks": hardware.local_ranks(recipe.trainer) * recipe.trainer["num_nodes"],
    }


def _write(
    folder: Path, name: str, fitted: Fitted, data: DataModule, test: Scores, result: dict[str, Any]
) -> None:
    if test.overall:
        for file, arrays in (("per_user.npz", test.per_user), ("per_item.npz", test.per_item)):
            with whole(folder / file) as draft, draft.open("wb") as stream:
                np.savez(stream, allow_pickle=False, **arrays)
    columns = {
        key: getattr(data, key) for key in ("user", "item") if getattr(data, key) is not None
    }
    split = data.parts
    # A kill can come between the model and the result.
    shutil.rmtree(folder / "model", ignore_errors=True)
    saved = SavedModel(name, fitted.scorer, split.user_ids, split.item_ids, split.history, columns)
    saved.write(folder / "model")
    write_text(folder / "result.json", json.dumps(result, indent=2))
