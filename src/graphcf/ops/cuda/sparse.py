"""The sparse product. It has no atomics, so equal inputs give equal bits."""

import triton
import triton.language as tl
from torch import Tensor

from graphcf.ops.cuda import examples
from graphcf.ops.cuda.checks import checked
from graphcf.ops.cuda.pieces import plan_for
from graphcf.ops.cuda.tiles import lanes_for, load_rows, span, store_rows
from graphcf.ops.pattern import Pattern, Scales, Values

# A warp of 32 threads, each loading four floats at once.
_WARP_CELLS = 128


@checked(examples.product)
def product(
    pattern: Pattern,
    values: Values,
    x: Tensor,
    add: Tensor | None = None,
    scale: float = 1.0,
    wanted: Tensor | None = None,
    nonzero: Tensor | None = None,
) -> Tensor:
    plan, width = plan_for(pattern), x.shape[1]
    out, partial = x.new_empty(pattern.nodes, width), x.new_empty(plan.slot_count, width)
    lanes = lanes_for(width, _WARP_CELLS)
    pieces, strips = _WARP_CELLS // lanes, triton.cdiv(width, lanes)
    common = (partial, out, add, float(scale), wanted, width, lanes)
    _sum_pieces[triton.cdiv(len(plan.rows), pieces), strips](
        plan.rows,
        plan.firsts,
        plan.lengths,
        plan.slots,
        len(plan.rows),
        pattern.columns,
        *(values if isinstance(values, Scales) else (None, values)),
        x,
        nonzero,
        *common,
        PIECES=pieces,
        ENTRIES=4,
        num_warps=1,
    )
    if plan.slot_count:
        _join_hubs[len(plan.hubs), strips](plan.hubs, plan.hub_starts, *common, SLOTS=32)
    return out


@triton.jit(do_not_specialize=["piece_count"])
def _sum_pieces(
    piece_rows: tl.tensor,
    piece_firsts: tl.tensor,
    piece_lengths: tl.tensor,
    piece_slots: tl.tensor,
    piece_count: tl.tensor,
    columns: tl.tensor,
    by_row: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    nonzero: tl.tensor,
    partial: tl.tensor,
    out: tl.tensor,
    add: tl.tensor,
    scale: tl.tensor,
    wanted: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    PIECES: tl.constexpr,
    ENTRIES: tl.constexpr,
) -> None:
    """With scales `by_row`, the `values` are by column and not by entry."""
    pieces, lanes = span(tl.program_id(0), PIECES), span(tl.program_id(1), LANES)
    live = pieces < piece_count
    rows = tl.load(piece_rows + pieces, live, other=0)
    firsts = tl.load(piece_firsts + pieces, live, other=0)
    lengths = tl.load(piece_lengths + pieces, _only(live, wanted, rows), other=0)
    # Summed over ENTRIES only after the loop, since that exchanges values between threads.
    sums = tl.zeros((ENTRIES, PIECES, LANES), tl.float32)
    for done in range(0, tl.max(lengths, axis=0), ENTRIES):
        steps = done + tl.arange(0, ENTRIES)[:, None]
        entries, present = firsts[None, :] + steps, steps < lengths[None, :]
        sources = tl.load(columns + entries, present, other=0)
        if by_row is None:
            weights = tl.load(values + entries, present, other=0.0)
        else:
            weights = tl.load(values + sources, present, other=0.0)
        neighbours = load_rows(x, sources, _only(present, nonzero, sources), lanes, WIDTH)
        sums += weights[:, :, None] * neighbours
    total = tl.sum(sums, axis=0)
    if by_row is not None:
        total *= tl.load(by_row + rows, live, other=0.0)[:, None]
    slots = tl.load(piece_slots + pieces, live, other=-1)
    store_rows(partial, slots, slots >= 0, lanes, WIDTH, total)
    _finish(total, rows, live & (slots < 0), lanes, out, add, scale, wanted, WIDTH)


@triton.jit
def _join_hubs(
    hubs: tl.tensor,
    hub_starts: tl.tensor,
    partial: tl.tensor,
    out: tl.tensor,
    add: tl.tensor,
    scale: tl.tensor,
    wanted: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    SLOTS: tl.constexpr,
) -> None:
    hub, lanes = tl.program_id(0), span(tl.program_id(1), LANES)
    end = tl.load(hub_starts + hub + 1)
    sums = tl.zeros((SLOTS, LANES), tl.float32)
    for first in range(tl.load(hub_starts + hub), end, SLOTS):
        slots = first + tl.arange(0, SLOTS)
        sums += load_rows(partial, slots, slots < end, lanes, WIDTH)
    row, live = tl.load(hubs + span(hub, 1)), tl.full((1,), 1, tl.int1)
    _finish(tl.sum(sums, axis=0)[None, :], row, live, lanes, out, add, scale, wanted, WIDTH)


@triton.jit
def _finish(
    total: tl.tensor,
    rows: tl.tensor,
    live: tl.tensor,
    lanes: tl.tensor,
    out: tl.tensor,
    add: tl.tensor,
    scale: tl.tensor,
    wanted: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    """Rows that are not wanted arrive as zeros, and stay so."""
    if add is not None:
        total += load_rows(add, rows, _only(live, wanted, rows), lanes, WIDTH)
    store_rows(out, rows, live, lanes, WIDTH, total * scale)


@triton.jit
def _only(live: tl.tensor, flags: tl.tensor, nodes: tl.tensor) -> tl.tensor:
    """Narrow `live` to the flagged nodes, if there are flags."""
    if flags is not None:
        live = live & (tl.load(flags + nodes, live, other=0) != 0)
    return live
