"""A finished run's data and module, built again from its config and checkpoint."""

import logging
import shlex
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from graphcf.blend import BlendScorer
from graphcf.blend.net import Net
from graphcf.data.pairs import PARTS
from graphcf.data.split import Split
from graphcf.errors import UserError
from graphcf.evaluation.metrics import KS
from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import PATHS, changed
from graphcf.experiment.stored import completed, revived
from graphcf.models import Model, Ranker
from graphcf.models.ranking import Fitted
from graphcf.runs.folder import RunFolder
from graphcf.scoring.store import SavedModel
from graphcf.serve.tables import write_tables
from graphcf.training import DataModule
from graphcf.training.checkpoints import AtomicIO, require_same_data
from graphcf.training.fits import Fit, blended
from graphcf.training.hardware import seeded

log = logging.getLogger(__name__)

_ON_THE_CPU = {"trainer.accelerator": "cpu", "trainer.devices": 1, "trainer.num_nodes": 1}


def load_module(run: str | Path, source: Any = None) -> Ranker:
    """The LightningModule whose test scores the run reported, on its graph and on the CPU.

    `source` is the run's data, if that was a frame or has moved.
    """
    return _Reopened(run, source).module


def evaluate_own_test(run: str | Path, ks: Sequence[int] = KS) -> dict[str, Any]:
    opened = _Reopened(run, ks=ks)
    if not (fold := opened.tested.fold).test.nnz:
        raise UserError(f"{run} has no test part. Give a file of later rows.")
    fit = opened.fit()
    test = fit.scores("test")
    counts = {"users": len(test.per_user["user"]), "unknown_users": fold.new_users}
    return {"test": test.overall} | fit.baseline_scores() | {"data": counts}


def export_split(run: str | Path, folder: str | Path, source: Any = None) -> list[str]:
    """Write each part as PART.parquet, and return the settings that read them back."""
    data = _Reopened(run, source).data
    fold, settings = data.fold, ["data=file"]
    pairs = fold.pairs
    assert pairs is not None
    columns = {
        "user": pa.array(pairs.user_ids).take(pairs.users),
        "item": pa.array(pairs.item_ids).take(pairs.items),
    }
    if pairs.propensities is not None:
        columns["propensity"] = pairs.propensities
        settings.append("data.propensity=propensity")
    for code, (part, key) in enumerate(zip(PARTS, PATHS, strict=False)):
        file, rows = Path(folder, f"{part}.parquet"), np.flatnonzero(pairs.parts == code)
        if len(rows):
            table = pa.table(columns).take(rows)
            write_tables([table if code else _with_refused(table, fold)], file, is_private=True)
        settings.append(f"data.{key}={file}" if len(rows) else f"data.{part}_share=0")
    settings += [f"data.{name}=true" for name in ("exact_ids", "rebuys") if getattr(data, name)]
    if pairs.reading.kinds or pairs.reading.ordered:
        log.warning("The files hold only the goal's events, and not their order.")
    if pairs.shown is not None:
        log.warning("This test ranks only the items that a user was shown, which files cannot say.")
    log.info("To train on these parts: graphcf train %s", shlex.join(settings))
    return settings


def _with_refused(train: pa.Table, fold: Split) -> pa.Table:
    """Dislikes and returns, which evaluation masks, as more rows with a quantity of 0."""
    if fold.refused is None:
        return train
    users, items = fold.refused.nonzero()
    rows = {
        "user": pa.array(fold.user_ids).take(users),
        "item": pa.array(fold.item_ids).take(items),
    }
    rows |= {name: np.ones(len(users), np.float32) for name in train.column_names[2:]}
    both = pa.concat_tables([train, pa.table(rows)])
    return both.append_column("quantity", [(np.arange(len(both)) < len(train)).astype(np.int8)])


class _Reopened:
    def __init__(self, run: str | Path, source: Any = None, ks: Sequence[int] = ()) -> None:
        self.folder = folder = RunFolder(Path(run))
        config = revived(folder)
        if not folder.is_finished:
            raise UserError(f"{run} has not finished. Finish it: graphcf train resume={run}")
        if config["code"] and completed(config)["code"] != config["code"]:
            log.warning("Your code has changed since this run. Its own is in %s.", folder.code)
        if source is None and not (config["data"]["preset"] or config["data"]["path"]):
            raise UserError(f"{run} was trained on a frame, which it does not hold.")
        self.config = changed(config, _ON_THE_CPU | {"ks": [*config["ks"], *ks]})
        self.result, self.recipe = folder.result(), recipe(self.config)
        paths = {} if source is None else {"path": source}
        self.data: DataModule = build(config["data"], "data", **paths)
        require_same_data(self.result["data"], self.data.fold.fingerprints, folder.path)

    @cached_property
    def tested(self) -> DataModule:
        return self.data.serving(self.data.folds, self.data.folds.testing)

    @cached_property
    def module(self) -> Ranker:
        model: Ranker = build(self.config["model"], "model")
        with seeded(self.recipe.seed, self.recipe.trainer):
            model.build(self.tested.graph)
        if isinstance(model, Model):
            folder = self.folder
            file = (
                folder.checkpoint
                if self.tested.fold is self.data.fold
                else folder.tested_checkpoint
            )
            if not file.exists():
                raise UserError(f"{file} is missing, and with it the module's weights.")
            stored = AtomicIO(self.tested.fold.fingerprints).load_checkpoint(file)
            model.load_state_dict(
                stored["callbacks"]["BestEpoch"]["weights"] or stored["state_dict"]
            )
        return model.eval()

    def fit(self) -> Fit:
        """The fit that was tested. A refit has seen the test part, so it cannot stand in."""
        saved = SavedModel.read(self.folder.model).scorer
        if not self.result["refitted"]:
            return Fit(self.recipe, self.tested, Fitted(saved))
        with torch.no_grad():
            fitted = blended(self.recipe, self.module, self.tested, Fitted(self.module.scorer()))
        if isinstance(saved, BlendScorer):
            return Fit(self.recipe, self.tested, Fitted(saved.of_the_same_kind(fitted.scorer)))
        arrays = {name: np.float32(each) for name, each in self.result.get("net", {}).items()}
        net = Net(**arrays) if arrays else None  # type: ignore[arg-type]
        return Fit(self.recipe, self.tested, fitted, self.result.get("members"), net)
