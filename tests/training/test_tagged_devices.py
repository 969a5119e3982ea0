"""A whole epoch as the second of two GPUs would run it, on tensors that only carry its name."""

from types import SimpleNamespace

import pytest
import torch
from helpers import TRAINED, quick
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from graphcf.experiment.build import build
from graphcf.experiment.config import compose
from graphcf.nn import Graph
from graphcf.ranks import Ranks
from graphcf.training.sampling import Triples

CPU, GPU = torch.device("cpu"), torch.device("cuda:1")
Tensor = torch.Tensor


def tag(tensor):
    return getattr(tensor.untyped_storage(), "tag", CPU)


class Tagged(TorchFunctionMode):
    """Memory stays on the host, and is tagged with the device that it was asked for."""

    def __torch_function__(self, function, _, arguments=(), options=None):
        options, name = dict(options or {}), function.__name__
        if function == Tensor.device.__get__:
            return tag(arguments[0])
        if name in (
            "__get__",
            "__set__",
            "_parse_to",
            "device",
            "_has_compatible_shallow_copy_type",
        ):
            return function(*arguments, **options)
        if name in ("to", "cpu"):
            device, dtype, *_ = torch._C._nn._parse_to(*arguments[1:] or ["cpu"])
            device = device or tag(arguments[0])
            moved = arguments[0].to(dtype or arguments[0].dtype, copy=device != tag(arguments[0]))
            return self.tagged(moved, device)
        given = [each for each in tree_leaves((arguments, options)) if isinstance(each, Tensor)]
        # As in torch, a number on the host may meet any device.
        devices = {tag(each) for each in given if each.ndim or tag(each) != CPU}
        if name == "copy_":
            devices = {tag(given[0])}
        assert len(devices) < 2, f"{name} mixes {devices}"
        assert name != "numpy" or devices <= {CPU}, "numpy() needs the host"
        device = torch.device(options.pop("device", None) or next(iter(devices), CPU))
        if name == "as_tensor":
            return self.tagged(function(*arguments, **options).clone(), device)
        return self.tagged(function(*arguments, **options), device)

    @staticmethod
    def tagged(values, device):
        for each in tree_leaves(values):
            if isinstance(each, Tensor):
                each.untyped_storage().tag = device
        return values


def test_the_tags_catch_a_mix():
    with Tagged():
        ours = torch.ones(2, device=GPU) * torch.tensor(2.0)
        assert ours.device == GPU and ours.cpu().device == CPU
        for other in ("cpu", "cuda:0", "cuda"):
            with pytest.raises(AssertionError, match="mixes"):
                ours + torch.ones(2, device=other)


@pytest.mark.parametrize("name", TRAINED)
def test_no_two_devices_meet(name, shop, monkeypatch):
    monkeypatch.setenv("GRAPHCF_OPS", "reference")
    config, _ = compose(quick(shop, name))
    model, fold = build(config["model"], "model"), build(config["data"], "data").fold
    strategy = SimpleNamespace(broadcast=lambda value: value)
    model._trainer = SimpleNamespace(current_epoch=1, max_epochs=2, strategy=strategy)
    with Tagged():
        model.build(graph := Graph(fold, GPU))
        model.to(GPU).on_train_epoch_start()
        for batch in Triples(graph, 500, 2, 0.3, Ranks()):
            assert model.training_step(batch).device == GPU
        assert all(each.device == GPU for each in (*model.vectors(), *model.diagnostics().values()))
