"""Replaying a step's forward and backward pass as one CUDA graph. Models know nothing of it."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor

from graphcf.nn import Batch

log = logging.getLogger(__name__)

Step = Callable[[], list[Tensor]]


class CudaRecorder:
    """Turns a step into a function that replays it, refilling the tensors that it returned."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, step: Step) -> tuple[Callable[[], None], list[Tensor]]:
        with torch.cuda.device(self.device):
            self._rehearse(step)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self.graph.pool() if self.graph else None, self.stream):
                outputs = step()
        self.graph = graph
        return graph.replay, outputs

    def _rehearse(self, step: Step) -> None:
        """Warm the stream up, and fail here, harmlessly, if the step waits for the device."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([self.device]), torch.cuda.stream(self.stream):
            torch.cuda.set_sync_debug_mode("error")
            try:
                step()
            finally:
                torch.cuda.set_sync_debug_mode("default")
                self.stream.synchronize()


class CapturedSteps(SingleDeviceStrategy):
    """Each epoch's first step runs eagerly, its second is captured, and the rest replay that.

    So a model may change anything between epochs. The optimiser and all callbacks stay outside the
    graph and see an ordinary loss.
    """

    def __init__(self, device: torch.device, record: Callable | None = None) -> None:
        super().__init__(device)
        self.record: Callable | None = record or CudaRecorder(device)
        self.epoch, self.replay = -1, None

    def training_step(self, batch: Batch, *index: Any) -> Any:
        model = self.lightning_module
        assert model is not None
        if self.epoch != model.current_epoch:
            self.epoch, self.replay = model.current_epoch, None
        elif self.replay is None and self.record is not None:
            self._capture(self.record, model, batch, index)
        if self.replay is None:
            return super().training_step(batch, *index)
        self.batch.rows.copy_(batch.rows)
        self.replay()
        return _Replayed.apply(self.outputs, *self.parameters)

    def _capture(self, record: Callable, model: Any, batch: Batch, index: tuple) -> None:
        self.batch = replace(batch, rows=batch.rows.clone())
        self.parameters = [each for each in model.parameters() if each.requires_grad]

        def step() -> list[Tensor]:
            loss = model.training_step(self.batch, *index)
            return [loss.detach(), *torch.autograd.grad(loss, self.parameters, allow_unused=True)]

        try:
            self.replay, self.outputs = record(step)
        except Exception as error:
            self.record = None
            log.warning("The step cannot be captured, so it runs eagerly: %s", error)


class _Replayed(torch.autograd.Function):
    """A loss whose gradients are already known."""

    @staticmethod
    def forward(ctx: Any, outputs: list[Tensor], *_: Tensor) -> Tensor:
        loss, *ctx.gradients = outputs
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple:
        return None, *(None if each is None else each * scale for each in ctx.gradients)
