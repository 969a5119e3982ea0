"""A whole job: fit, score, refit if asked, and fill the run folder."""

import logging
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import torch
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from graphcf.data.split import Split
from graphcf.evaluation.holdout import Holdout, Scores, baselines
from graphcf.models import Ranker
from graphcf.models.ranking import Fitted, rank_holdout
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.scoring.store import SavedModel
from graphcf.training.blending import Blend
from graphcf.training.checkpoints import require_same_data
from graphcf.training.curves import Curves
from graphcf.training.datamodule import DataModule
from graphcf.training.recipe import Recipe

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
        stages = _Stages(recipe, make_model, Blend(recipe.members, recipe.blend))
        fitted = stages.first(model, data, folder.checkpoint, curves, callbacks)
        with stages.timed("eval"):
            valid = score(fitted, data, "valid")
        if not fitted.steps:
            followed = filter(valid.overall.__contains__, recipe.measures.followed)
            curves.rows[0] |= {f"valid/{name}": valid.overall[name] for name in followed}
        curves.publish()
        result = _result(recipe, split, fitted, stages.blend) | {"valid": valid.overall}
        if (tested := data.with_validation_in_train()) is not data:
            log.info("Training again up to the test span, so that the test is of a fresh model.")
            fitted = stages.again(tested, folder.tested_checkpoint, "train")
        with stages.timed("eval"):
            test = score(fitted, tested, "test")
            result |= {"test": test.overall} | baseline_scores(tested)
        result["data"]["test"] = tested.parts.test.nnz
        result["split"] = data.described() | _newcomers(tested.parts, test)
        refit = data.preset is None if recipe.refit is None else recipe.refit
        is_partial = split.train.nnz < len(data.pairs) or split.valid.nnz or split.test.nnz
        result["refitted"] = bool(refit and is_partial)
        if result["refitted"]:
            note = "Refitting on all %s pairs, so that the saved model ignores none."
            log.info(note, f"{len(data.pairs):,}")
            if tested is not data and test.overall and recipe.blend == "auto":
                # The scores are final, so the latest span may now teach the saved model too.
                stages.blend.learn_from(tested.parts, "test")
                result["refit_members"] = stages.blend.weights
            tested = data.with_everything_in_train()
            fitted = stages.again(tested, folder.refit_checkpoint, "refit")
        result["seconds"] = {"load": loaded} | stages.seconds
        if logger is not None:
            logger.log_metrics({f"test/{name}": value for name, value in test.overall.items()})
        if writes:
            arrays = {"per_user": test.per_user, "per_item": test.per_item} if test.overall else {}
            folder.finish(_saved(recipe.name, fitted, tested), arrays, result)
        status = "success"
    finally:
        if logger is not None:
            logger.finalize(status)


def score(fitted: Fitted, data: DataModule, part: Literal["valid", "test"]) -> Scores:
    if not getattr(data.parts, part).nnz:
        return Scores()
    holdout = Holdout(data.parts, part, data.test_users, data.metrics)
    return holdout.scores(rank_holdout(fitted.scorer, holdout, fitted.device))


def baseline_scores(data: DataModule) -> dict[str, dict[str, float]]:
    simple = baselines(data.parts).items()
    return {name: score(Fitted(scorer), data, "test").overall for name, scorer in simple}


@dataclass
class _Stages:
    """A job's fits. Later ones see more pairs, and keep the first's epoch and blend weights."""

    recipe: Recipe
    make_model: Callable[[], Ranker]
    blend: Blend
    seconds: dict[str, float] = field(default_factory=dict)
    epoch: int = 0

    def first(
        self,
        model: Ranker,
        data: DataModule,
        checkpoint: Path,
        curves: Curves,
        callbacks: Sequence[Callback],
    ) -> Fitted:
        fitted = self.recipe.fit(model, data, checkpoint, curves, None, callbacks)
        # The curves also count the time before a resume.
        self.epoch, self.seconds["train"] = fitted.epoch, curves.seconds
        with self.timed("train"):
            return self.blend.around(model, fitted, data)

    def again(self, data: DataModule, checkpoint: Path, clock: str) -> Fitted:
        with self.timed(clock):
            model = self.make_model()
            fitted = self.recipe.fit(model, data, checkpoint, Curves(), self.epoch)
            return self.blend.around(model, fitted, data)

    @contextmanager
    def timed(self, clock: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[clock] = self.seconds.get(clock, 0) + time.perf_counter() - start


def _newcomers(split: Split, test: Scores) -> dict[str, int]:
    scored = len(test.per_user.get("user", ()))
    return {"scored_users": scored, "new_users": split.new_users, "new_items": split.new_items}


def _result(recipe: Recipe, split: Split, fitted: Fitted, blend: Blend) -> dict[str, Any]:
    packages = "graphcf", "torch", "pytorch-lightning", "numba", "numpy"
    is_gpu = fitted.device.type == "cuda"
    return {
        "model": recipe.name,
        "dataset": recipe.dataset,
        "seed": recipe.seed,
        "data": split.counts | split.fingerprints,
        "steps": fitted.steps,
        "best_epoch": fitted.epoch,
        "blend": recipe.blend,
        **({"members": blend.weights, "left_out": blend.left_out} if recipe.blend else {}),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        "device": torch.cuda.get_device_name(fitted.device) if is_gpu else fitted.device.type,
        "ranks": Ranks.planned(recipe.trainer).count,
    }


def _saved(name: str, fitted: Fitted, data: DataModule) -> SavedModel:
    split = data.parts
    ids = split.user_ids, split.item_ids
    return SavedModel(name, fitted.scorer, *ids, split.history, data.reading(), split.unwanted)
