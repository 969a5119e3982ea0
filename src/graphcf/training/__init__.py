"""Feeding, fitting, checkpointing and scoring a model."""

from graphcf import preloading  # noqa: F401
from graphcf.training.datamodule import DataModule
from graphcf.training.sharding import ColumnShards

__all__ = ["ColumnShards", "DataModule"]
