"""Replaying a step's forward and backward pass as one CUDA graph. Models know nothing of it."""

import gc
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from pytorch_lightning.strategies import SingleDeviceStrategy
from torch import Tensor

from graphcf.nn import Batch

log = logging.getLogger(__name__)

Step = Callable[[], list[Tensor]]
# A capture costs a few eager steps and a wait for the device, which this many replays earn back.
_FEWEST_REPLAYS = 30
_PLAIN = bool, int, float, str, type(None)


class CudaRecorder:
    """Turns a step into a function that replays it, refilling the tensors that it returned."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        # Freeing an old graph would free the cuBLAS workspace that a newer one uses.
        self.graphs: list[torch.cuda.CUDAGraph] = []

    def __call__(self, step: Step) -> tuple[Callable[[], None], list[Tensor]]:
        # A failed capture leaves its own stream current, so ours is put back.
        with torch.cuda.device(self.device), torch.cuda.stream(torch.cuda.current_stream()):
            self._rehearse(step)
            graph, pool = torch.cuda.CUDAGraph(), self.graphs[0].pool() if self.graphs else None
            with _no_collection(), torch.cuda.graph(graph, pool, self.stream):
                outputs = step()
        self.graphs.append(graph)
        return graph.replay, outputs

    def _rehearse(self, step: Step) -> None:
        """Warm the stream up, and fail here, harmlessly, if the step waits for the device."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([self.device]), torch.cuda.stream(self.stream):
            with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
                torch.cuda.set_sync_debug_mode("error")
            try:
                step()
            finally:
                with warnings.catch_warnings(action="ignore"):
                    torch.cuda.set_sync_debug_mode("default")
                self.stream.synchronize()


@contextmanager
def _no_collection() -> Iterator[None]:
    """Collecting a dead graph or tensor would break the capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class CapturedSteps(SingleDeviceStrategy):
    """Replays the step for as long as the model's state is the one that it was captured with.

    State changes only between epochs. If the model is not `known`, it is taken to change at each.
    The first step on a new state runs eagerly, and the next is captured if enough are likely to
    follow, or `always`. The optimiser and all callbacks stay outside and see an ordinary loss.
    """

    def __init__(
        self,
        device: torch.device,
        recorder: Callable[[torch.device], Callable] = CudaRecorder,
        always: bool = False,
        known: bool = False,
    ) -> None:
        super().__init__(device)
        self.recorder, self.always, self.known = recorder, always, known
        self._forget()

    def teardown(self) -> None:
        """A finished job must not keep its graphs' memory until the collector finds it."""
        self._forget()
        super().teardown()

    def _forget(self) -> None:
        self.record: Callable | None = None
        self.replay: Callable | None = None
        self.epoch, self.failed = -1, False
        self.state: list[Any] = []
        self.outputs: list[Tensor] = []

    def training_step(self, batch: Batch, *index: Any) -> Any:
        model = self.lightning_module
        assert model is not None
        if self.epoch != model.current_epoch:
            self._begin_epoch(model)
        elif self.replay is None and self.pays and not self.failed:
            self._capture(model, batch, index)
        if self.replay is None:
            return super().training_step(batch, *index)
        self.batch.rows.copy_(batch.rows)
        self.replay()
        return _Replayed.apply(self.outputs, *self.parameters)

    def _begin_epoch(self, model: Any) -> None:
        before = self.state
        self.state = _state_of(model)
        self.epoch = model.current_epoch
        steps = model.trainer.num_training_batches
        if (
            self.known
            and len(before) == len(self.state)
            and all(map(_same, before, self.state, strict=True))
        ):
            steps *= model.trainer.max_epochs - self.epoch
        else:
            self.replay = None
        self.pays = self.always or steps > _FEWEST_REPLAYS

    def _capture(self, model: Any, batch: Batch, index: tuple) -> None:
        self.batch = replace(batch, rows=batch.rows.clone())
        self.parameters = [each for each in model.parameters() if each.requires_grad]

        def step() -> list[Tensor]:
            loss = model.training_step(self.batch, *index)
            return [loss.detach(), *torch.autograd.grad(loss, self.parameters, allow_unused=True)]

        try:
            self.record = self.record or self.recorder(self.root_device)
            self.replay, self.outputs = self.record(step)
        except Exception as error:
            self.failed = True
            log.warning("The step cannot be captured, so it runs eagerly: %s", error)


def _state_of(model: torch.nn.Module) -> list[Any]:
    """All that a step may read: each module, and its tensors and public attributes."""
    return [
        value
        for module in model.modules()
        for name, value in [
            ("", module),
            *module.named_parameters(recurse=False),
            *module.named_buffers(recurse=False),
            *vars(module).items(),
        ]
        if name != "terms" and not name.startswith("_")  # The step itself sets the terms.
    ]


def _same(one: Any, other: Any) -> bool:
    return one is other or (isinstance(one, _PLAIN) and type(one) is type(other) and one == other)


class _Replayed(torch.autograd.Function):
    """A loss whose gradients are already known."""

    @staticmethod
    def forward(ctx: Any, outputs: list[Tensor], *_: Tensor) -> Tensor:
        loss, *ctx.gradients = outputs
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple:
        return None, *(None if each is None else each * scale for each in ctx.gradients)
