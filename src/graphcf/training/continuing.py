"""Going on from an earlier fit's vectors, on a fold with more pairs."""

import math
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from graphcf import ops
from graphcf.data.split import Split
from graphcf.models import Model
from graphcf.models.ranking import Fitted
from graphcf.training.curves import Curves
from graphcf.training.datamodule import DataModule
from graphcf.training.recipe import Recipe

_RATE_SHARE = 0.4
_CHEAP = 1_000_000  # pairs x epochs


class Continue:
    """The table of a fitted model, by id. That fit saw only earlier pairs, so nothing leaks."""

    def __init__(self, model: Model, fold: Split) -> None:
        encoder, (users, items) = model.encoder, fold.train.shape
        self.table = ops.whole(encoder.columns.table(encoder.table.detach())).cpu()
        self.ids = fold.user_ids[:users], fold.item_ids[:items]
        # Other parameters may belong to the earlier graph's nodes or edges.
        self.is_enough = [name for name, _ in model.named_parameters()] == ["encoder.table"]

    def fit(
        self,
        recipe: Recipe,
        model: Model,
        data: DataModule,
        checkpoint: Path,
        share: float,
        is_kept: bool,
    ) -> Fitted:
        """For a `share` of the epochs, with no validation.

        A fit that `is_kept` gets as many more as are cheap. With all, it starts anew, which suits
        rare items better.
        """
        whole = recipe.trainer["max_epochs"]
        epochs = max(math.ceil(share * whole), is_kept * _CHEAP // data.fold.train.nnz)
        if epochs < whole and self.is_enough:
            vars(model.encoder)["given"] = partial(self._on, data.fold)
            model.learning_rate *= _RATE_SHARE
        else:
            epochs = whole
        later = recipe.with_trainer(max_epochs=epochs, limit_val_batches=0)
        return later.fit(model, data, checkpoint, Curves())

    def _on(self, fold: Split) -> Tensor:
        """A new node starts at zero, so that at first it has only what its neighbours give it."""
        rows, first = [], 0
        for old, ids, count in zip(
            self.ids, (fold.user_ids, fold.item_ids), fold.train.shape, strict=True
        ):
            numbers = {name: row for row, name in enumerate(old, first)}
            rows += [numbers.get(name, -1) for name in ids[:count]]
            first += len(old)
        places = torch.tensor(rows)
        return self.table[places].mul_(places[:, None] >= 0)
