"""The LightningDataModule."""

import math
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from graphcf import ops
from graphcf.data.dataset import Dataset
from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import Metrics
from graphcf.nn import Graph
from graphcf.ranks import Ranks
from graphcf.settings import Count, Unit
from graphcf.training.sampling import Triples
from graphcf.training.sharding import ColumnShards

_MIN_BATCH = 64


class DataModule(Dataset, LightningDataModule):
    """Serves a data set's BPR triples and its graph.

    A step propagates the whole graph whatever its batch, so by default an epoch is a fixed number
    of large steps, and time grows with the edges and not with their square.
    """

    batch_size: Count | None = None
    steps_per_epoch: Count = 40
    edge_power: Unit = 0.0
    valid_users: Count | None = 10_000
    test_users: Count | None = 60_000

    metrics = Metrics()  # no setting here: a job sets it from `ks`, `metrics` and `monitor`

    def setup(self, stage: str) -> None:
        # torch's notice to Lightning, which users can do nothing about.
        warnings.filterwarnings("ignore", message=".*LeafSpec")

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.parts, self.trainer.strategy.root_device if self.trainer else "cpu")

    @property
    def adjacency(self) -> ops.Adjacency:
        """S = D^-1/2 A D^-1/2, for `ops.spmm` and `ops.propagate`."""
        return self.graph.adjacency()

    def train_dataloader(self) -> Triples:
        splits_columns = self.trainer and isinstance(self.trainer.strategy, ColumnShards)
        ranks = Ranks() if splits_columns else Ranks.connected()
        edges = self.graph.edges
        # A multiple of 24 gives the same batches on 1, 2, 3, 4, 6 or 8 ranks.
        size = self.batch_size or 24 * math.ceil(max(edges / self.steps_per_epoch, _MIN_BATCH) / 24)
        size = ranks.divisible(min(size, max(edges, _MIN_BATCH)))
        model: Any = self.trainer and self.trainer.lightning_module
        own = (
            None if getattr(model, "is_built_in", True) else getattr(model, "draw_negatives", None)
        )
        return Triples(self.graph, size, math.ceil(edges / size), self.edge_power, ranks, own)

    def val_dataloader(self) -> OneBatch | list[DataLoader]:
        return self._loader("valid", self.valid_users)

    def test_dataloader(self) -> OneBatch | list[DataLoader]:
        return self._loader("test", self.test_users)

    def _loader(self, part: Literal["valid", "test"], most: int | None) -> OneBatch | list:
        if not getattr(self.parts, part).nnz:
            return []
        return OneBatch(Holdout(self.parts, part, most, self.metrics))


class OneBatch:
    """A loader of one batch. Lightning would take a list for several loaders."""

    def __init__(self, holdout: Holdout) -> None:
        self.holdout = holdout

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Holdout]:
        yield self.holdout
