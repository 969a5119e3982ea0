"""Attention with given shifts in place of a running maximum, one tile of weights at a time."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from graphcf.ops.cuda import examples
from graphcf.ops.cuda.checks import checked
from graphcf.ops.cuda.tiles import lanes_for, load_rows, span, store_rows

# Four for each of an H100's multiprocessors. Fixed, so that the order of the sums is too.
_ENOUGH_PROGRAMS = 4 * 132
# A shorter split would spend its time on loading queries and storing sums.
_MIN_SPLIT_TILES = 4
_LOG2_E = tl.constexpr(math.log2(math.e))
_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


@checked(examples.attend)
def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    scale: float,
    query_shift: Tensor,
    key_shift: Tensor,
    exact: bool,
) -> tuple[Tensor, Tensor]:
    """Sums of (queries,) and (queries, value width), over splits of the keys that run at once."""
    width, value_width = keys.shape[1], values.shape[1]
    exact = exact or not _has_bfloat16(keys.device)
    # True float32 runs without tensor cores, and its operands have to fit in registers.
    dtype, tile, most_lanes = (torch.float32, 32, 32) if exact else (torch.bfloat16, 64, 128)
    lanes = lanes_for(max(width, value_width), most_lanes)
    query_tiles, strips = triton.cdiv(len(queries), tile), triton.cdiv(value_width, lanes)
    split_size = tile * _tiles_per_split(triton.cdiv(len(keys), tile), query_tiles * strips)
    splits = max(1, triton.cdiv(len(keys), split_size))
    sums = values.new_empty(splits, len(queries))
    weighted = values.new_empty(splits, len(queries), value_width)
    rounded_keys = keys.to(dtype)
    _attend[query_tiles, strips, splits](
        queries.to(dtype),
        rounded_keys,
        rounded_keys if values is keys else values.to(dtype),
        float(scale),
        query_shift,
        key_shift,
        sums,
        weighted,
        len(queries),
        len(keys),
        split_size,
        WIDTH=width,
        VALUE_WIDTH=value_width,
        LANES=lanes,
        TILE=tile,
        num_stages=2,
    )
    return (sums[0], weighted[0]) if splits == 1 else (sums.sum(dim=0), weighted.sum(dim=0))


def _has_bfloat16(device: torch.device) -> bool:
    """Tensor cores take it from sm_80 on."""
    return device.type != "cuda" or torch.cuda.get_device_capability(device) >= (8, 0)


def _tiles_per_split(key_tiles: int, programs_per_split: int) -> int:
    splits = max(1, _ENOUGH_PROGRAMS // max(1, programs_per_split))
    return max(_MIN_SPLIT_TILES, triton.cdiv(key_tiles, splits))


@triton.jit(do_not_specialize=["query_count", "key_count"])
def _attend(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    scale: tl.tensor,
    query_shift: tl.tensor,
    key_shift: tl.tensor,
    sums: tl.tensor,
    weighted: tl.tensor,
    query_count: tl.tensor,
    key_count: tl.tensor,
    split_size: tl.tensor,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """One tile of queries, one strip of the values' columns and one split of the keys."""
    rows, strip, split = span(tl.program_id(0), TILE), tl.program_id(1), tl.program_id(2)
    live = rows < query_count
    lanes = tl.arange(0, LANES)
    value_lanes = span(strip, LANES)
    query_tile = load_rows(queries, rows, live, lanes, WIDTH)
    row_shift = _load_shift(query_shift, rows, live)[:, None]
    total = tl.zeros((TILE,), tl.float32)
    mixed = tl.zeros((TILE, LANES), tl.float32)
    begin = split * split_size
    for first in range(begin, tl.minimum(begin + split_size, key_count), TILE):
        key_rows = first + tl.arange(0, TILE)
        present = key_rows < key_count
        key_tile = load_rows(keys, key_rows, present, lanes, WIDTH)
        dots = _add_product(tl.zeros((TILE, TILE), tl.float32), query_tile, tl.trans(key_tile))
        if WIDTH > LANES:
            for skipped in range(LANES, WIDTH, LANES):
                query_rest = load_rows(queries, rows, live, skipped + lanes, WIDTH)
                key_rest = load_rows(keys, key_rows, present, skipped + lanes, WIDTH)
                dots = _add_product(dots, query_rest, tl.trans(key_rest))
        column_shift = _load_shift(key_shift, key_rows, present)[None, :]
        weights = tl.exp2(dots * (scale * _LOG2_E) - row_shift - column_shift)
        total += tl.sum(weights, axis=1)
        value_tile = load_rows(values, key_rows, present, value_lanes, VALUE_WIDTH)
        mixed = _add_product(mixed, weights.to(value_tile.dtype), value_tile)
    out_rows = split * query_count + rows
    if strip == 0:
        tl.store(sums + out_rows, total, live)
    store_rows(weighted, out_rows, live, value_lanes, VALUE_WIDTH, mixed)


@triton.jit
def _load_shift(shift: tl.tensor, rows: tl.tensor, live: tl.tensor) -> tl.tensor:
    """In base 2. Rows past the end get an infinite shift, and so no weight."""
    return tl.load(shift + rows, live, other=float("inf")) * _LOG2_E


@triton.jit
def _add_product(total: tl.tensor, left: tl.tensor, right: tl.tensor) -> tl.tensor:
    if _INTERPRETED:
        # The interpreter would multiply the bits of bfloat16 numbers as integers.
        left, right = left.to(tl.float32), right.to(tl.float32)
    if left.dtype == tl.float32:
        # The default rounds float32 factors to TF32.
        total = tl.dot(left, right, total, input_precision="ieee")
    else:
        total = tl.dot(left, right, total)
    return total
