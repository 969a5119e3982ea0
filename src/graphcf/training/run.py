"""A whole job: fit, score, refit if asked, and fill the run folder."""

import logging
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import torch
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
) -> None:
    """Go on from whatever the folder already holds. Only rank 0 writes."""
    job = _Job(recipe, make_model, data, folder)
    if folder.is_finished:
        require_same_data(folder.result()["data"], data.parts.fingerprints, folder.path)
        return log.info("%s is already finished. Delete it to train it again.", folder)
    writes = Ranks.is_first()
    logger, status = make_logger() if writes else None, "failed"
    try:
        result = job.train(Curves(folder.curves_file if writes else None, logger))
        test = job.test(result)
        job.refit(result)
        if logger is not None:
            logger.log_metrics({f"test/{name}": value for name, value in test.overall.items()})
        if writes:
            arrays = {"per_user": test.per_user, "per_item": test.per_item} if test.overall else {}
            folder.finish(job.saved(), arrays, result | {"seconds": job.seconds})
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


class _Job:
    """Up to three fits. Later ones see more pairs, and keep the first's epoch and blend weights.

    `fitted` is the latest, and `known` the data that it was fitted to.
    """

    fitted: Fitted

    def __init__(
        self, recipe: Recipe, make_model: Callable[[], Ranker], data: DataModule, folder: RunFolder
    ) -> None:
        self.recipe, self.make_model, self.folder = recipe, make_model, folder
        self.model, self.blend = make_model(), Blend(recipe.members, recipe.blend)
        self.data = self.known = data
        self.seconds: dict[str, float] = {}
        with self.timed("load"):
            _ = data.parts

    def train(self, curves: Curves) -> dict[str, Any]:
        """The first fit, which validation steers. Returns the start of `result.json`."""
        fitted = self.recipe.fit(self.model, self.data, self.folder.checkpoint, curves)
        # The curves also count the time before a resume.
        self.epoch, self.seconds["train"] = fitted.epoch, curves.seconds
        with self.timed("train"):
            self.fitted = self.blend.around(self.model, fitted, self.data)
        with self.timed("eval"):
            valid = score(self.fitted, self.data, "valid").overall
        if not fitted.steps:
            followed = filter(valid.__contains__, self.recipe.measures.followed)
            curves.rows[0] |= {f"valid/{name}": valid[name] for name in followed}
        curves.publish()
        return _result(self.recipe, self.data.parts, fitted, self.blend) | {"valid": valid}

    def test(self, result: dict[str, Any]) -> Scores:
        if (tested := self.data.with_validation_in_train()) is not self.data:
            log.info("Training again up to the test span, so that the test is of a fresh model.")
            self._fit_again(tested, self.folder.tested_checkpoint, "train")
        with self.timed("eval"):
            test = score(self.fitted, tested, "test")
            result |= {"test": test.overall} | baseline_scores(tested)
        result["data"]["test"] = tested.parts.test.nnz
        result["split"] = self.data.described() | _newcomers(tested.parts, test)
        return test

    def refit(self, result: dict[str, Any]) -> None:
        recipe, data, split = self.recipe, self.data, self.data.parts
        is_wanted = data.preset is None if recipe.refit is None else recipe.refit
        is_partial = split.train.nnz < len(data.pairs) or split.valid.nnz or split.test.nnz
        result["refitted"] = bool(is_wanted and is_partial)
        if not result["refitted"]:
            return
        note = "Refitting on all %s pairs, so that the saved model ignores none."
        log.info(note, f"{len(data.pairs):,}")
        if self.known is not data and result["test"] and recipe.blend == "auto":
            # The scores are final, so the latest span may now teach the saved model too.
            self.blend.learn_from(self.known.parts, "test")
            result["refit_members"] = self.blend.weights
        self._fit_again(data.with_everything_in_train(), self.folder.refit_checkpoint, "refit")

    def saved(self) -> SavedModel:
        split, name, reading = self.known.parts, self.recipe.name, self.known.reading()
        ids = split.user_ids, split.item_ids
        return SavedModel(name, self.fitted.scorer, *ids, split.history, reading, split.unwanted)

    def _fit_again(self, data: DataModule, checkpoint: Path, clock: str) -> None:
        with self.timed(clock):
            self.model = self.make_model()
            fitted = self.recipe.fit(self.model, data, checkpoint, Curves(), self.epoch)
            self.fitted, self.known = self.blend.around(self.model, fitted, data), data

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
