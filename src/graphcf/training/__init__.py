"""Feeding, fitting, checkpointing and scoring a model."""

from graphcf.training.datamodule import DataModule

__all__ = ["DataModule"]
