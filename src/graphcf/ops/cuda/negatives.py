"""Finding a negative item for a user, and BPR against the many that a group of users shares."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from graphcf.ops.cuda import examples
from graphcf.ops.cuda.checks import checked
from graphcf.ops.cuda.tiles import lanes_for, locate, span
from graphcf.ops.pattern import Pattern, places_of

_USERS, _ENTRIES, _TILE_CELLS = 128, 64, 1024


@checked(examples.lacking)
def lacking(pattern: Pattern, users: Tensor, places: Tensor) -> Tensor:
    out, programs = torch.empty_like(users), triton.cdiv(len(users), _USERS)
    _lacking[(programs,)](pattern.starts, pattern.columns, users, places, out, len(users), _USERS)
    return out


@checked(examples.group_bpr)
def group_bpr(
    pattern: Pattern,
    users: Tensor,
    negatives: Tensor,
    scores: Tensor,
    rows: Tensor,
    positives: Tensor,
    weights: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    (count, width), scores = scores.shape, scores.clone()
    shares, places = scores.new_empty(count), places_of(negatives, pattern.nodes)
    graph = pattern.starts, pattern.columns, users, places
    _hide_own[(count,)](*graph, scores, shares, users.shape[1], width, _ENTRIES, num_warps=1)
    results = torch.empty_like(positives), torch.zeros_like(scores), torch.empty_like(positives)
    pairs = _TILE_CELLS // (lanes := lanes_for(width))
    _pair_losses[(triton.cdiv(len(rows), pairs),)](
        scores, shares, rows, positives, weights, *results, len(rows), width, lanes, pairs
    )
    return results


@triton.jit(do_not_specialize=["count"])
def _lacking(
    starts: tl.tensor,
    columns: tl.tensor,
    users: tl.tensor,
    places: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    USERS: tl.constexpr,
) -> None:
    rows = span(tl.program_id(0), USERS)
    live = rows < count
    user, place = tl.load(users + rows, live, other=0), tl.load(places + rows, live, other=0)
    first = tl.load(starts + user)
    low, high = tl.zeros((USERS,), tl.int64), tl.load(starts + user + 1) - first
    while tl.max(high - low, axis=0) > 0:
        middle = (low + high) // 2
        column = tl.load(columns + first + middle, middle < high, other=0)
        is_before = (middle < high) & (column - middle <= place)
        low, high = tl.where(is_before, middle + 1, low), tl.where(is_before, high, middle)
    tl.store(out + rows, place + low, live)


@triton.jit(do_not_specialize=["group_size"])
def _hide_own(
    starts: tl.tensor,
    columns: tl.tensor,
    users: tl.tensor,
    places: tl.tensor,
    scores: tl.tensor,
    shares: tl.tensor,
    group_size: tl.tensor,
    WIDTH: tl.constexpr,
    ENTRIES: tl.constexpr,
) -> None:
    """A user's own items score minus infinity. `shares` is one over the number of the others."""
    row = tl.program_id(0).to(tl.int64)
    user = tl.load(users + row)
    end, hidden = tl.load(starts + user + 1), tl.zeros((ENTRIES,), tl.int32)
    for first in range(tl.load(starts + user), end, ENTRIES):
        entries = first + tl.arange(0, ENTRIES)
        items = tl.load(columns + entries, entries < end, other=0)
        place = tl.load(places + items, entries < end, other=-1) - row // group_size * WIDTH
        is_own = (place >= 0) & (place < WIDTH)
        tl.store(scores + row * WIDTH + place, float("-inf"), is_own)
        hidden += is_own.to(tl.int32)
    tl.store(shares + row, 1 / tl.maximum(WIDTH - tl.sum(hidden, axis=0), 1))


@triton.jit(do_not_specialize=["count"])
def _pair_losses(
    scores: tl.tensor,
    shares: tl.tensor,
    rows: tl.tensor,
    positives: tl.tensor,
    weights: tl.tensor,
    losses: tl.tensor,
    slopes: tl.tensor,
    positive_slopes: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    pairs = span(tl.program_id(0), PAIRS)
    live = pairs < count
    row = tl.load(rows + pairs, live, other=0)
    positive = tl.load(positives + pairs, live, other=0.0)
    share = tl.load(shares + row)
    factor = share * tl.load(weights + pairs, live, other=0.0)
    loss, slope = tl.zeros((PAIRS, LANES), tl.float32), tl.zeros((PAIRS, LANES), tl.float32)
    for first in range(0, WIDTH, LANES):
        lanes = first + tl.arange(0, LANES)
        pointers, mask = locate(scores, row, live, lanes, WIDTH)
        margin = tl.load(pointers, mask, other=float("-inf")) - positive[:, None]
        small = tl.exp(-tl.abs(margin))
        tile = factor[:, None] * tl.where(margin > 0, 1.0, small) / (1 + small)
        loss += tl.maximum(margin, 0.0) + tl.log(1 + small)
        slope += tile
        tl.atomic_add(locate(slopes, row, live, lanes, WIDTH)[0], tile, mask, sem="relaxed")
    tl.store(losses + pairs, share * tl.sum(loss, axis=1), live)
    tl.store(positive_slopes + pairs, -tl.sum(slope, axis=1), live)
