"""A whole job: fit, score, refit if asked, and fill the run folder."""

import gc
import logging
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.loggers import Logger

from graphcf.data.folds import Folds
from graphcf.data.split import Split
from graphcf.evaluation.holdout import Scores
from graphcf.evaluation.new_items import NewItems
from graphcf.models import Ranker
from graphcf.ranks import Ranks
from graphcf.runs.folder import RunFolder
from graphcf.scoring.content import Content
from graphcf.scoring.offering import Offering
from graphcf.scoring.store import SavedModel
from graphcf.training.checkpoints import keep_only_weights, require_same_data
from graphcf.training.curves import Curves, logging_to
from graphcf.training.datamodule import DataModule
from graphcf.training.fits import Fit
from graphcf.training.recipe import Recipe

log = logging.getLogger(__name__)

_MANY_PAIRS = 2_000_000  # from which an earlier fit's memory is worth a collection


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
        require_same_data(folder.result()["data"], data.fold.fingerprints, folder.path)
        return log.info("%s is already finished. Delete it to train it again.", folder)
    writes = Ranks.is_first()
    with logging_to(make_logger() if writes else None) as logger:
        job.choose(Curves(folder.curves_file if writes else None, logger))
        test, saved = job.test(), job.save()
        if logger is not None:
            # The summary would otherwise keep the last epoch's scores, and not the chosen one's.
            scores = {f"{p}/{k}": v for p in ("valid", "test") for k, v in job.result[p].items()}
            logger.log_metrics(scores | {"best_epoch": job.result["best_epoch"]})
        if writes:
            arrays = {"per_user": test.per_user, "per_item": test.per_item} if test.overall else {}
            folder.finish(saved, arrays, job.result | {"seconds": job.seconds})
            keep_only_weights(*job.tested)


class _Job:
    """A step for each fold. Each adds to `result`, and leaves its `fit` for the next."""

    fit: Fit

    def __init__(
        self, recipe: Recipe, make_model: Callable[[], Ranker], data: DataModule, folder: RunFolder
    ) -> None:
        self.recipe = recipe
        self.make_model = make_model
        self.data = data
        self.folder = folder
        self.result: dict[str, Any] = {}
        self.seconds: dict[str, float] = {}
        self.placing: dict[str, Any] = {}
        self.content: tuple[Any, Content | None] = None, None  # with the pairs that it is for
        make_model()  # A wrong setting should not wait for the data.
        with self._timed("load"):
            _ = data.fold

    def choose(self, curves: Curves) -> None:
        fit = Fit.first(self.recipe, self.make_model(), self.data, self.folder.checkpoint, curves)
        self.seconds["train"] = curves.seconds + fit.blend_seconds  # with those before a resume
        with self._timed("eval"):
            valid = fit.scores("valid").overall
        if not fit.fitted.steps:
            followed = filter(valid.__contains__, self.recipe.measures.followed)
            curves.rows[0] |= {f"valid/{name}": valid[name] for name in followed}
        curves.publish()
        self.result = _described(fit) | {"valid": valid}
        folds = self.data.folds
        learns_later = self._refits and (
            folds.testing is not folds.choosing or folds.served is not folds
        )
        with self._timed("train"):
            self.fit = fit if learns_later else fit.with_other_cases("valid")

    @property
    def _refits(self) -> bool:
        folds, fold = self.data.folds, self.data.fold
        is_wanted = self.data.preset is None if self.recipe.refit is None else self.recipe.refit
        return bool(
            is_wanted and (fold.owned.nnz < len(folds.pairs) or fold.valid.nnz or fold.test.nnz)
        )

    def test(self) -> Scores:
        folds = self.data.folds
        is_apart = (fold := folds.testing) is not folds.choosing
        file = self.folder.tested_checkpoint if is_apart else self.folder.checkpoint
        self.tested = file, fold.fingerprints
        if is_apart:
            log.info("Training again up to the test span, so that the test is of a fresh model.")
            with self._timed("train"):
                self._fit_again(folds, fold, file)
        with self._timed("eval"):
            fit = self.fit
            test = fit.scores("test")
            self.result |= {"test": test.overall} | fit.baseline_scores()
            if content := self._content(fold):
                new_items = NewItems(fold, fit.scorer, content)
                self.result["new_items"] = new_items.scores(
                    self.data.most_tested(), self.recipe.measures
                )
                # The scores are final, so the test may teach where new items belong.
                self.placing = new_items.fitted("test") or new_items.fitted("valid")
        self.result["data"]["test"] = fold.test.nnz
        newcomers = {"new_users": fold.new_users, "new_items": fold.new_items}
        scored = {"scored_users": len(test.per_user.get("user", ()))}
        self.result["split"] = folds.described() | scored | newcomers
        return test

    def save(self) -> SavedModel:
        folds = self.data.folds
        self.result["refitted"] = self._refits
        if self.result["refitted"]:
            with self._timed("refit"):
                self._refit(folds.served if self.recipe.members else folds)
        fold, name, reading = self.fit.data.fold, self.recipe.name, folds.reading()
        ids = fold.user_ids, fold.item_ids
        offering = Offering(
            content=(content := self._content(fold)) and replace(content, **self.placing)
        )
        if fold.items:
            offering = offering.with_catalogue(
                fold.items.catalogue, fold.item_ids, fold.train.shape[1]
            )
        scorer = self.fit.scorer
        return SavedModel(name, scorer, *ids, fold.history, reading, fold.unwanted, offering)

    def _content(self, fold: Split) -> Content | None:
        if self.content[0] is not fold.train:
            self.content = fold.train, Content.of(fold)
        return self.content[1]

    def _refit(self, folds: Folds) -> None:
        note = "Refitting on all %s pairs, so that the saved model ignores none."
        log.info(note, f"{len(folds.pairs):,}")
        is_apart = folds.testing is not folds.choosing
        if folds is not self.data.folds:
            log.info("Its weights are fitted on the log's last spans, as in a default run.")
            choosing, testing = self.folder.dated_checkpoints
            data = self.data.serving(folds, folds.choosing)
            self.fit = Fit.first(self.recipe, self.make_model(), data, choosing, Curves())
            if is_apart:
                self._fit_again(folds, folds.testing, testing)
        if is_apart:  # The scores are final, so the latest span may teach too.
            self.fit = self.fit.taught("test").with_other_cases("test")
        elif not self.fit.cases:
            self.fit = self.fit.with_other_cases("valid")
        if self.fit.weights != self.result.get("members"):
            self.result["refit_members"] = self.fit.weights
        self.data.forget_held_out()
        self._fit_again(folds, folds.saving, self.folder.refit_checkpoint)

    def _fit_again(self, folds: Folds, fold: Split, checkpoint: Path) -> None:
        self.fit = self.fit.without_scorer(data := self.data.serving(folds, fold))
        if fold.train.nnz > _MANY_PAIRS:
            gc.collect()
        self.fit = self.fit.again(self.make_model(), data, checkpoint)

    @contextmanager
    def _timed(self, clock: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[clock] = self.seconds.get(clock, 0) + time.perf_counter() - start


def _described(fit: Fit) -> dict[str, Any]:
    recipe, fold, (_, device, steps, epoch) = fit.recipe, fit.data.fold, fit.fitted
    packages = "graphcf", "torch", "pytorch-lightning", "numba", "numpy"
    left_out = recipe.members and recipe.members.left_out(fit.data.folds.size)
    return {
        "model": recipe.name,
        "dataset": recipe.dataset,
        "seed": recipe.seed,
        "data": fold.counts | fold.fingerprints,
        "steps": steps,
        "best_epoch": epoch,
        "blend": recipe.blend,
        **({"members": fit.weights, "left_out": left_out} if recipe.blend else {}),
        **({"net": {k: v.tolist() for k, v in fit.net.state().items()}} if fit.net else {}),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "ranks": Ranks.planned(recipe.trainer).count,
    }
