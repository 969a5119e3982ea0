"""The primitives of `reference` as Numba kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from graphcf.kernels import bpr, dense, ranking, sparse
from graphcf.kernels.lanes import HAS_BFLOAT16
from graphcf.ops.pattern import Pattern, Scales, Values, places_of

_CACHED_CELLS = 2**19


def _threads() -> int:
    """Follow torch's thread count."""
    wanted = torch.get_num_threads()
    threads = min(wanted, numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(threads)
    # Numba's first call resets the OpenMP pool that it shares with torch.
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)
    return threads


def _arrays(*tensors: Tensor) -> list[NDArray]:
    """NumPy has no bfloat16, so the kernels take it as int16."""
    views = (each.view(torch.int16) if each.dtype == torch.bfloat16 else each for each in tensors)
    return [each.detach().numpy() for each in views]


def _flags(mask: Tensor | None) -> NDArray:
    return np.empty(0, np.uint8) if mask is None else mask.numpy().view(np.uint8)


def product(
    pattern: Pattern,
    values: Values,
    x: Tensor,
    add: Tensor | None = None,
    scale: float = 1.0,
    wanted: Tensor | None = None,
    nonzero: Tensor | None = None,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    out = x.new_empty(pattern.nodes, x.shape[1], dtype=dtype)
    by_row, rest = values if isinstance(values, Scales) else (values[:0], values)
    added = rest.new_empty(0, 0) if add is None else add
    inputs = _arrays(pattern.starts, pattern.columns, by_row, rest, x, added)
    sparse.product(*inputs, scale, _flags(wanted), _flags(nonzero), *_arrays(out), _threads())
    return out


def training_products(x: Tensor) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    """Beyond the cache of one core, a product takes as long as fetching its rows."""
    if x.numel() <= _CACHED_CELLS or x.shape[1] % 2:
        return product, product

    def rounded(pattern: Pattern, values: Values, x: Tensor, *rest: Any, **options: Any) -> Tensor:
        return product(pattern, values, x.bfloat16(), *rest, **options)

    return partial(rounded, dtype=torch.bfloat16), rounded


def edge_dot(x: Tensor, left: Tensor, right: Tensor, y: Tensor | None = None) -> Tensor:
    _threads()
    out = x.new_empty(len(left))
    sparse.edge_dot(*_arrays(x, left, x if y is None else y, right, out))
    return out


def scatter(out: Tensor, targets: Tensor, x: Tensor, sources: Tensor, weights: Tensor) -> None:
    sparse.scatter(*_arrays(out, targets, x, sources, weights), _threads())


def normalise(pattern: Pattern, weights: Tensor, symmetric: bool) -> tuple[Tensor, Tensor]:
    _threads()
    values, transposed = weights.new_empty(2 * len(weights)), weights.new_empty(2 * len(weights))
    inputs = _arrays(pattern.starts, pattern.columns, pattern.ids, weights)
    sparse.normalise(*inputs, symmetric, *_arrays(values, transposed))
    return values, transposed


def normalise_back(pattern: Pattern, weights: Tensor, symmetric: bool, grad: Tensor) -> Tensor:
    _threads()
    out = torch.empty_like(weights)
    inputs = _arrays(pattern.starts, pattern.ids, pattern.left, pattern.right)
    sparse.normalise_back(*inputs, symmetric, *_arrays(weights, grad, out))
    return out


def drop(values: Tensor, ids: Tensor, seed: Tensor, share: Tensor) -> Tensor:
    _threads()
    out = torch.empty_like(values)
    sparse.drop(*_arrays(values, ids), int(seed), float(share), out.numpy())
    return out


def lacking(pattern: Pattern, users: Tensor, places: Tensor) -> Tensor:
    _threads()
    out = torch.empty_like(users)
    sparse.lacking(*_arrays(pattern.starts, pattern.columns, users, places, out))
    return out


def group_bpr(
    pattern: Pattern,
    users: Tensor,
    negatives: Tensor,
    scores: Tensor,
    rows: Tensor,
    positives: Tensor,
    weights: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    _threads()
    results = torch.empty_like(positives), torch.empty_like(scores), torch.empty_like(positives)
    graph = pattern.starts, pattern.columns, users, places_of(negatives, pattern.nodes)
    bpr.group_bpr(*_arrays(*graph, scores, rows, positives, weights, *results))
    return results


def perturb(x: Tensor, size: float, first: int, width: int) -> Tensor:
    _threads()
    out = torch.empty_like(x)
    dense.perturb(*_arrays(x), size, first, width, int(torch.randint(2**32, ())), out.numpy())
    return out


def unit(x: Tensor) -> tuple[Tensor, Tensor]:
    _threads()
    units, scales = torch.empty_like(x), x.new_empty(len(x))
    dense.unit(*_arrays(x, units, scales))
    return units, scales


def across(x: Tensor, units: Tensor, scales: Tensor) -> Tensor:
    _threads()
    out = torch.empty_like(x)
    dense.across(*_arrays(x, units, scales, out))
    return out


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    scale: float,
    query_shift: Tensor,
    key_shift: Tensor,
    exact: bool,
) -> tuple[Tensor, Tensor]:
    _threads()
    sums, weighted = values.new_empty(len(queries)), values.new_empty(len(queries), values.shape[1])
    if HAS_BFLOAT16 and not exact:
        paired = torch.empty((len(values) + 1) // 2, values.shape[1], dtype=torch.int32)
        dense.pair_rows(*_arrays(values, paired))
        queries, keys, values = _pair_columns(queries), _pair_columns(keys), paired
    outputs = _arrays(query_shift, key_shift, sums, weighted)
    dense.attend(*_arrays(queries, keys, values), scale, *outputs)
    return sums, weighted


def _pair_columns(x: Tensor) -> Tensor:
    return (F.pad(x, (0, 1)) if x.shape[1] % 2 else x).bfloat16().view(torch.int32)


def topk(
    queries: Tensor, keys: Tensor, bias: Tensor, starts: Tensor, seen: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    _threads()
    known = csr_array((np.ones(len(seen), bool), *_arrays(seen, starts)), (len(queries), len(keys)))
    users, items, offsets = _arrays(queries, keys, bias)
    best, scores = ranking.top_by_product(users, ranking.as_panels(items), offsets, known, k)
    return torch.from_numpy(best), torch.from_numpy(scores)


def nearest(queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
    starts = torch.zeros(len(queries) + 1, dtype=torch.int32)
    return topk(queries, keys, bias, starts, starts[:0], 1)[0][:, 0].clamp_(min=0)
