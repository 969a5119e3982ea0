"""What can be known about the Triton kernels without a GPU, short of compiling them."""

import gc
import inspect
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch

pytest.importorskip("triton")

from graphcf.errors import UserError
from graphcf.ops import Pattern, backends, cuda, reference
from graphcf.ops.cuda import examples
from graphcf.ops.cuda.checks import checked
from graphcf.ops.cuda.pieces import PIECE_LENGTH, plan_for

ROWS = torch.arange(3, dtype=torch.int32)


def test_kernels_in_the_interpreter():
    tests = Path(__file__).with_name("test_triton_kernels.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(tests)]
    settings = {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1", "PYTEST_ADDOPTS": ""}
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " passed" in result.stdout


def test_every_primitive_has_the_signature_of_the_reference():
    for name, function in inspect.getmembers(reference, inspect.isfunction):
        if not name.startswith("_"):
            assert inspect.signature(getattr(cuda, name)) == inspect.signature(function)


def test_only_rows_longer_than_a_piece_are_cut():
    left = torch.repeat_interleave(torch.tensor([PIECE_LENGTH, 0, 2 * PIECE_LENGTH + 2]))
    plan = plan_for(Pattern.of(left, 3 + torch.arange(len(left)), 3 + len(left)))
    assert plan.hubs.tolist() == [2]
    assert plan.lengths.tolist() == [PIECE_LENGTH] * 3 + [2] + [1] * len(left) + [0]


def test_a_plan_is_built_once_and_dies_with_its_pattern():
    pattern = Pattern.of(ROWS, ROWS + 3, 6)
    rows = weakref.ref(plan_for(pattern).rows)
    assert plan_for(pattern).rows is rows()
    del pattern
    gc.collect()
    assert rows() is None


def checked_edge_dot(spoil):
    @checked(examples.edge_dot)
    def edge_dot(x, left, right):
        return spoil(reference.edge_dot(x, left, right))

    return edge_dot


def does_not_compile(_):
    raise RuntimeError("quoted source\nout of shared memory")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda dots: dots * 1.001, "differs"),
        (lambda dots: dots.index_fill(0, torch.tensor(5), torch.nan), "differs"),
    ],
)
def test_a_bad_kernel_is_refused_every_time(spoil, message):
    edge_dot = checked_edge_dot(spoil)
    for _ in range(2):
        with pytest.raises(UserError, match=f"'edge_dot' {message}.*GRAPHCF_OPS=reference"):
            edge_dot(torch.ones(3, 4), ROWS, ROWS)


@pytest.mark.parametrize("good_calls", [0, 2])
def test_a_kernel_that_cannot_compile_or_launch_costs_one_note(good_calls, caplog):
    calls = []

    def spoil(dots):
        calls.append(dots)
        return dots if len(calls) <= good_calls else does_not_compile(dots)

    edge_dot = checked_edge_dot(spoil)
    for width in (4, 4, 4, 5):
        assert edge_dot(torch.ones(3, width), ROWS, ROWS).tolist() == [width] * 3
    assert caplog.text.count("cannot compile or launch (out of shared memory)") == 1
    assert len(calls) == good_calls + 2


def test_a_triton_that_cannot_be_imported_costs_a_note(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "graphcf.ops.cuda", None)
    assert backends._choose.__wrapped__("cuda", None) is reference
    assert "Triton cannot run on cuda" in caplog.text


@pytest.mark.parametrize(("capability", "has"), [((7, 5), False), ((8, 0), True)])
def test_older_cards_have_no_bfloat16(monkeypatch, capability, has):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert cuda.attention._has_bfloat16(torch.device("cuda")) == has


def test_a_kernel_that_works_in_place_is_checked_on_its_own_copy():
    @checked(examples.scatter)
    def scatter(out, targets, x, sources, weights):
        pass

    with pytest.raises(UserError, match="'scatter' differs"):
        scatter(torch.ones(3, 4), ROWS, torch.ones(3, 4), ROWS, torch.ones(3))


def test_each_width_is_checked_once_without_drawing_global_random_numbers():
    lengths, state = [], torch.get_rng_state()
    edge_dot = checked_edge_dot(lambda dots: lengths.append(len(dots)) or dots)
    for count, width in [(3, 4), (9, 4), (3, 5)]:
        edge_dot(torch.ones(count, width), ROWS, ROWS)
    assert [length != len(ROWS) for length in lengths] == [True, False, False, True, False]
    assert torch.equal(torch.get_rng_state(), state)
