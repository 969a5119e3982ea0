"""Cuts the rows of a pattern into pieces, so that no program has to walk a whole hub row."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf.ops.pattern import Pattern

PIECE_LENGTH = 128


class Plan(NamedTuple):
    """Each piece's row, first entry, length and slot, longest piece first.

    A hub is a row of several pieces. Those of `hubs[h]` leave their sums in the slots from
    `hub_starts[h]` to `hub_starts[h + 1]`. Any other row, even an empty one, is one piece with
    slot -1.
    """

    rows: Tensor
    firsts: Tensor
    lengths: Tensor
    slots: Tensor
    hubs: Tensor
    hub_starts: Tensor
    slot_count: int


# A captured graph points into its plan, so a plan lives for as long as its pattern.
_plans: WeakKeyDictionary[Pattern, dict[torch.device, Plan]] = WeakKeyDictionary()


def plan_for(pattern: Pattern) -> Plan:
    by_device, starts = _plans.setdefault(pattern, {}), pattern.starts
    if starts.device not in by_device:
        by_device[starts.device] = _cut(starts.long())
    return by_device[starts.device]


def _cut(starts: Tensor) -> Plan:
    counts = ((starts.diff() + PIECE_LENGTH - 1) // PIECE_LENGTH).clamp(min=1)
    rows = torch.repeat_interleave(counts)
    place_in_row = torch.arange(len(rows), device=rows.device) - _bounds(counts)[rows]
    firsts = starts[rows] + place_in_row * PIECE_LENGTH
    lengths = (starts[rows + 1] - firsts).clamp(max=PIECE_LENGTH)
    of_hub = counts[rows] > 1
    slots = torch.where(of_hub, of_hub.cumsum(0) - 1, -1)
    hubs = (counts > 1).nonzero()[:, 0]
    # Pieces that share a program then end together, and the slowest programs start first.
    order = lengths.argsort(descending=True, stable=True)
    return Plan(
        rows=rows[order].int(),
        firsts=firsts[order],
        lengths=lengths[order].int(),
        slots=slots[order].int(),
        hubs=hubs.int(),
        hub_starts=_bounds(counts[hubs]).int(),
        slot_count=int(of_hub.sum()),
    )


def _bounds(counts: Tensor) -> Tensor:
    return F.pad(counts.cumsum(0), (1, 0))
