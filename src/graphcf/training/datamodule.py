"""The LightningDataModule."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from graphcf import ops
from graphcf.data.folds import Folds, split
from graphcf.data.protocol import BY_TIME, Protocol
from graphcf.data.reading import Reading
from graphcf.data.source import Source, read
from graphcf.data.split import Split
from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import Metrics
from graphcf.models import Model
from graphcf.nn import Graph
from graphcf.ranks import Ranks
from graphcf.settings import Count, Unit
from graphcf.training.sampling import Triples
from graphcf.training.sharding import ColumnShards

_MIN_BATCH = 64


class DataModule(Source, Reading, Protocol, LightningDataModule):
    """Serves one fold's BPR triples and its graph: the fold for choosing, unless `serving` another.

    A step propagates the whole graph whatever its batch, so by default an epoch is a fixed number
    of large steps, and time grows with the edges and not with their square.
    """

    batch_size: Count | None = None
    steps_per_epoch: Count | None = None  # None: the model's
    edge_power: Unit | None = None
    valid_users: Count | None = 10_000
    test_users: Count | Literal["auto"] | None = "auto"

    metrics = Metrics()  # no setting here: a job sets it from `ks`, `metrics` and `monitor`

    @cached_property
    def folds(self) -> Folds:
        reading, need_times = self.only(Reading), self.split in BY_TIME
        if self.span_days is None and not need_times:
            reading = replace(reading, time=False)
        return split(read(self.only(Source), reading, need_times), self.only(Protocol))

    @cached_property
    def fold(self) -> Split:
        return self.folds.choosing

    def serving(self, folds: Folds, fold: Split) -> Self:
        """A DataModule with these settings, for one of these folds."""
        other = replace(self)
        other.folds, other.fold, other.metrics = folds, fold, self.metrics
        return other

    def forget_held_out(self) -> None:
        self.folds.forget_held_out()
        for name in ("fold", "graph"):
            vars(self).pop(name, None)

    def setup(self, stage: str) -> None:
        # torch's notice to Lightning, which users can do nothing about.
        warnings.filterwarnings("ignore", message=".*LeafSpec")

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.fold, self.trainer.strategy.root_device if self.trainer else "cpu")

    @property
    def adjacency(self) -> ops.Adjacency:
        """S = D^-1/2 A D^-1/2, for `ops.spmm` and `ops.propagate`."""
        return self.graph.adjacency()

    def train_dataloader(self) -> Triples:
        splits_columns = self.trainer and isinstance(self.trainer.strategy, ColumnShards)
        ranks = Ranks() if splits_columns else Ranks.connected()
        model: Any = self.trainer and self.trainer.lightning_module
        edges, usual = self.graph.edges, getattr(model, "batches", Model.batches)
        steps = self.steps_per_epoch or usual.steps_per_epoch
        power = usual.edge_power if self.edge_power is None else self.edge_power
        # A multiple of 24 gives the same batches on 1, 2, 3, 4, 6 or 8 ranks.
        size = self.batch_size or 24 * math.ceil(max(edges / steps, _MIN_BATCH) / 24)
        size = ranks.divisible(min(size, max(edges, _MIN_BATCH)))
        draw = getattr(type(model), "draw_negatives", Model.draw_negatives)
        negatives = (
            getattr(model, "negatives", 1) if draw is Model.draw_negatives else model.draw_negatives
        )
        return Triples(self.graph, size, math.ceil(edges / size), power, ranks, negatives)

    def val_dataloader(self) -> OneBatch | list[DataLoader]:
        return self._loader("valid", self.valid_users)

    def test_dataloader(self) -> OneBatch | list[DataLoader]:
        return self._loader("test", self.most_tested())

    def most_tested(self) -> int | None:
        """A test on a shop's last span is a check, which needs fewer users than a paper's table."""
        if self.test_users != "auto":
            return self.test_users
        return 10_000 if self.folds.kind == "last_span" else 60_000

    def _loader(self, part: Literal["valid", "test"], most: int | None) -> OneBatch | list:
        if not getattr(self.fold, part).nnz:
            return []
        return OneBatch(Holdout(self.fold, part, most, self.metrics))


class OneBatch:
    """A loader of one batch. Lightning would take a list for several loaders."""

    def __init__(self, holdout: Holdout) -> None:
        self.holdout = holdout

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Holdout]:
        yield self.holdout
