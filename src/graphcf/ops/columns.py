"""Tables of which each rank holds some columns of every row, as DTensors.

Propagation treats each column alone, so it needs no other rank. All that is not such a table is
whole and the same on every rank: the batch, dot products, gathered rows and the loss.
"""

import sys
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
lazy from torch.distributed.device_mesh import DeviceMesh

_OWN = "own_columns"


def _dtensors() -> Any:
    """The module, which is loaded wherever a table has been split."""
    return sys.modules.get("torch.distributed.tensor")


def _is_distributed(x: Tensor) -> bool:
    return isinstance(x, getattr(_dtensors(), "DTensor", ()))


def whole(x: Tensor) -> Tensor:
    """The plain tensor that x stands for. If it is split, all ranks must ask together."""
    return x.full_tensor() if _is_distributed(x) else x  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Columns:
    """How a table of `width` columns is dealt out. Without a `mesh`, this process has them all."""

    width: int
    mesh: DeviceMesh | None = None

    @classmethod
    def of(cls, x: Tensor) -> tuple[Self, Tensor]:
        """A table's layout, and this rank's columns of it."""
        if not _is_distributed(x):
            return cls(x.shape[1]), x.contiguous()
        split: Any = x
        own = vars(split).get(_OWN)
        if own is None:
            own = split.redistribute(placements=[_dtensors().Shard(1)]).to_local()
        return cls(x.shape[1], split.device_mesh), own.contiguous()

    @property
    def first(self) -> int:
        """The number of this rank's first column."""
        mesh = self.mesh
        return mesh.get_local_rank() * -(-self.width // mesh.size()) if mesh else 0

    def own(self, table: Tensor) -> Tensor:
        """This rank's columns of a plain table."""
        if self.mesh is None:
            return table
        own = table.chunk(self.mesh.size(), dim=1)[self.mesh.get_local_rank()]
        return own.clone(memory_format=torch.contiguous_format)

    def table(self, own: Tensor) -> Tensor:
        """The table whose columns the ranks hold. Nothing is sent."""
        if self.mesh is None:
            return own
        own = own if torch.is_grad_enabled() else own.detach()
        sizes = {"shape": torch.Size((len(own), self.width)), "stride": (self.width, 1)}
        table = _dtensors().DTensor.from_local(own, self.mesh, [_dtensors().Shard(1)], **sizes)
        # Gradients that pass through `to_local` are added up in copies, and these in place.
        vars(table)[_OWN] = own
        return table

    def summed(self, partial: Tensor) -> Tensor:
        """A sum over all columns, from each rank's sum over its own."""
        if self.mesh is None:
            return partial
        return whole(_dtensors().DTensor.from_local(partial, self.mesh, [_dtensors().Partial()]))
