"""Compiles the kernels for real GPUs, with the arguments that their launchers really pass."""

from types import SimpleNamespace

import pytest
import torch

triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402

from graphcf.ops import cuda  # noqa: E402
from graphcf.ops.cuda import examples  # noqa: E402

pytestmark = pytest.mark.skipif(triton.knobs.runtime.interpret, reason="the interpreter is on")

SHARED_MEMORY = {75: 64 * 1024, 80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}
TARGETS = [(75, 250), (80, 64), (86, 256), (90, 64), (90, 256)]


@pytest.fixture
def compile_for(monkeypatch):
    """Stops each launch after `triton.compile`, and returns the compiled kernels."""
    run, kernels = triton.JITFunction.run, []

    def compile_only(self, *args, warmup, **kwargs):
        kernels.append(run(self, *args, warmup=True, **kwargs))

    def compile_launches(architecture, name, *like):
        driver = SimpleNamespace(
            get_current_device=lambda: f"sm_{architecture}",
            get_current_stream=lambda device: None,
            get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        )
        monkeypatch.setattr(triton.runtime.jit, "driver", SimpleNamespace(active=driver))
        monkeypatch.setattr(cuda.attention, "_has_bfloat16", lambda _: architecture >= 80)
        kernels.clear()
        getattr(cuda, name).__wrapped__(*getattr(examples, name)(*like).arguments)
        for kernel in kernels:
            assert f".target sm_{architecture}" in kernel.asm["ptx"]
            assert kernel.metadata.shared <= SHARED_MEMORY[architecture]
        return [kernel.asm["ptx"] for kernel in kernels]

    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    return compile_launches


@pytest.mark.parametrize(
    ("architecture", "width", "options"),
    [(75, 64, True), (80, 64, False), (86, 256, True), (90, 64, True), (90, 256, False)],
)
def test_product_compiles_to_wide_loads_and_no_atomics(compile_for, architecture, width, options):
    x = torch.empty(0, width)
    given = x if options else None
    pieces, hubs = compile_for(architecture, "product", None, None, x, given, 1.0, given, given)
    assert "ld.global.v4" in pieces
    assert "atom." not in pieces + hubs


@pytest.mark.parametrize(("architecture", "width"), TARGETS)
def test_edge_kernels_compile(compile_for, architecture, width):
    x = torch.empty(0, width)
    (edge_dot,) = compile_for(architecture, "edge_dot", x, None, None)
    (scatter,) = compile_for(architecture, "scatter", x, None, x, None, None)
    assert "ld.global.v4" in edge_dot or width % 4
    assert "relaxed" in scatter


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("architecture", "width"), [*TARGETS, (86, 1024)])
def test_attend_uses_tensor_cores_unless_exact(compile_for, architecture, width, exact):
    x = torch.empty(0, width)
    (attend,) = compile_for(architecture, "attend", x, x, x, 1.0, None, None, exact)
    assert ("mma." in attend or "mma_async" in attend) == (architecture >= 80 and not exact)


@pytest.mark.parametrize(("architecture", "count"), [(75, 7), (90, 64), (90, 256)])
def test_the_kernels_for_negatives_compile(compile_for, architecture, count):
    _, losses = compile_for(architecture, "group_bpr", None, None, torch.empty(0, count))
    assert "relaxed" in losses and len(compile_for(architecture, "lacking", None, None, None)) == 1
