"""The terms of a blend's sum: each is a weight, a signal, and the users that it is asked about."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.inputs import Ask
from graphcf.blend.signal import Signal, Taste
from graphcf.kernels.dense import dots_at


class Term(NamedTuple):
    weight: float
    signal: Signal
    ask: Ask


def signal_values(terms: list[Term], items: NDArray) -> NDArray:
    """Each term's signal for each user's candidates, as (terms, users, candidates)."""
    users, items = np.arange(len(items))[:, None], items.clip(0)
    values = np.empty((len(terms), *items.shape), np.float32)
    tastes = {}
    for row, (_, signal, ask) in enumerate(terms):
        if isinstance(signal, Taste):
            tastes[row] = signal.vectors(ask)
        else:
            values[row] = signal.scores(ask, users, items)
    if tastes:  # Together, so that each item's vector is fetched once.
        model: Any = terms[0].ask.model
        values[list(tastes)] = dots_at(np.array([*tastes.values()]), model.items, items)
    return values


def sum_of(terms: list[Term], form: type, value: Callable[[Any, Ask], Any]) -> Any:
    """The weighted sum of a value of the terms of one form, or None if there are none."""
    parts = [
        np.float32(weight) * value(signal, ask)
        for weight, signal, ask in terms
        if isinstance(signal, form)
    ]
    return sum(parts[1:], parts[0]) if parts else None
