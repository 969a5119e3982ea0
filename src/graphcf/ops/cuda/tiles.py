"""Tiles of a contiguous matrix: some rows, of which only the `live` exist, by a run of columns."""

import os

import triton
import triton.language as tl

# Fused multiply-adds are the default, but Triton 3.9 warns unless they are asked for.
os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")


def lanes_for(width: int, most: int = 128) -> int:
    """How many columns a tile has. Triton needs a power of two, and `tl.dot` at least 16."""
    return min(max(triton.next_power_of_2(width), 16), most)


@triton.jit
def span(index: tl.tensor, SIZE: tl.constexpr) -> tl.tensor:
    """The positions in the tile with this index."""
    return index.to(tl.int64) * SIZE + tl.arange(0, SIZE)


@triton.jit
def locate(
    matrix: tl.tensor, rows: tl.tensor, live: tl.tensor, lanes: tl.tensor, WIDTH: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """A tile's pointers and mask. A matrix may have more than 2^31 cells."""
    pointers = matrix + tl.expand_dims(rows.to(tl.int64) * WIDTH, -1) + lanes
    return pointers, tl.expand_dims(live, -1) & (lanes < WIDTH)


@triton.jit
def load_rows(
    matrix: tl.tensor, rows: tl.tensor, live: tl.tensor, lanes: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    pointers, mask = locate(matrix, rows, live, lanes, WIDTH)
    return tl.load(pointers, mask, other=0.0)


@triton.jit
def store_rows(
    matrix: tl.tensor,
    rows: tl.tensor,
    live: tl.tensor,
    lanes: tl.tensor,
    WIDTH: tl.constexpr,
    tile: tl.tensor,
) -> None:
    pointers, mask = locate(matrix, rows, live, lanes, WIDTH)
    tl.store(pointers, tile, mask)
