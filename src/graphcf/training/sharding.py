"""The Lightning strategy that splits a model's tables by columns. `ops.columns` has the maths."""

from collections.abc import Callable
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.trainer.states import TrainerFn
from torch import Tensor
lazy from torch.distributed.tensor import init_device_mesh

from graphcf import ops
from graphcf.models.callbacks import MovingAverage

_TABLE = "encoder.table"


class ColumnShards(DDPStrategy):
    """Each rank keeps some columns of the table, of its Adam state and of its moving averages.

    All ranks take the whole batch, so no gradient is exchanged. Checkpoints hold whole tables. Of
    DDP only the processes and their group are used.
    """

    @property
    def restore_checkpoint_after_setup(self) -> bool:
        return True

    def setup(self, trainer: Trainer) -> None:
        model: Any = self.lightning_module
        encoder, mesh = model.encoder, init_device_mesh(self.root_device.type, (self.world_size,))
        averages = (each for each in trainer.callbacks if isinstance(each, MovingAverage))  # type: ignore[attr-defined]
        self.names = {_TABLE, *(each.target for each in averages if each.online == _TABLE)}
        self.columns = ops.Columns(encoder.width, mesh)
        if encoder.columns.mesh is None:  # A test after a fit finds them split already.
            for tensor in map(model.state_dict(keep_vars=True).get, self.names):
                tensor.data = self.columns.own(tensor.data)
        encoder.columns = self.columns
        assert self.accelerator is not None
        self.accelerator.setup(trainer)
        self.model_to_device()
        for parameter in model.parameters():
            if parameter is not encoder.table:
                torch.distributed.broadcast(parameter.data, 0)
        if trainer.state.fn == TrainerFn.FITTING:
            self.setup_optimizers(trainer)
        self.setup_precision_plugin()

    def save_checkpoint(self, checkpoint: dict[str, Any], *where: Any, **options: Any) -> None:
        def joined(own: Tensor) -> Tensor:
            table = ops.whole(self.columns.table(own.to(self.root_device)))
            return table.cpu() if self.is_global_zero else own  # Only rank 0 writes.

        super().save_checkpoint(self._changed(checkpoint, joined), *where, **options)

    def load_checkpoint(self, *where: Any, **options: Any) -> dict[str, Any]:
        return self._changed(super().load_checkpoint(*where, **options), self.columns.own)

    def _changed(self, checkpoint: dict[str, Any], change: Callable[[Tensor], Tensor]) -> Any:
        """A copy with each table changed: in the weights, in callbacks' copies and in Adam."""
        model: Any = self.lightning_module
        place = [name for name, _ in model.named_parameters()].index(_TABLE)

        def copy(tree: Any, path: tuple) -> Any:
            if isinstance(tree, dict):
                return {key: copy(value, (*path, key)) for key, value in tree.items()}
            if path == ("optimizer_states",):
                return [copy(each, ()) for each in tree]
            is_table = path[-1] in self.names or path[:2] == ("state", place)
            return change(tree) if is_table and tree.ndim == 2 else tree

        return copy(checkpoint, ())
