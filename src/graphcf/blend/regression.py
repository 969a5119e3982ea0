"""A softmax regression for the weights of a blend's signals."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from graphcf.blend.scorer import MixScorer
from graphcf.data.split import Split
from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import Hits

# A list is decided among the best items. The others keep a weight from lifting the tail unseen.
_BEST, _OTHERS = 60, 100
_PULL = 1e-3
_MOST_USERS = 5000


class Candidates(NamedTuple):
    """`signals` is (S, users, candidates). The other two are (users, candidates)."""

    signals: NDArray
    is_open: NDArray
    targets: NDArray


def fitted_weights(mix: MixScorer, parts: Sequence[Candidates]) -> dict[str, float]:
    """The weights under which the held-out items are likeliest, pulled towards the mix's own."""
    usual = mix.weights
    signals, is_open, targets = (np.concatenate(each, axis=-2) for each in zip(*parts, strict=True))
    bounds = [(0 if each.never_negative else None, None) for each in mix.signals.values()]
    weights = softmax_regression(signals, is_open, targets, np.array([*usual.values()]), bounds)
    return dict(zip(usual, weights.round(4).tolist(), strict=True))


def softmax_regression(
    signals: NDArray, is_open: NDArray, targets: NDArray, usual: NDArray, bounds: list
) -> NDArray:
    """Minimise -sum(targets log softmax(w . signals)) / sum(targets) + pull |w - usual|^2.

    The pull is 0.001 plus one over the number of users with a target, so a few users move little.
    """
    if not (users := targets.any(axis=1)).any():
        return usual.astype(float)
    flat, is_open = signals[:, users].reshape(len(usual), -1), is_open[users]
    targets, pull = targets[users] / targets.sum(), _PULL + 1 / users.sum()
    shares = targets.sum(axis=1, keepdims=True)

    def loss(weights: NDArray) -> tuple[float, NDArray]:
        scores = (weights.astype(np.float32) @ flat).reshape(targets.shape)
        logs, away = log_softmax(np.where(is_open, scores, -1e9), axis=1), weights - usual
        gradient = flat @ (shares * np.exp(logs) - targets).ravel()
        return -(targets * logs).sum(dtype=float) + pull * away @ away, gradient + 2 * pull * away

    return minimize(loss, usual.astype(float), jac=True, bounds=bounds, tol=1e-6).x


def candidates(mix: MixScorer, fold: Split, part: Literal["valid", "test"]) -> Candidates:
    """Each of a user's n held-out items is a target of n^-1/2: halfway from recall to precision."""
    holdout = Holdout(fold, part, _MOST_USERS)
    users, count, usual = len(holdout.users), mix.train.shape[1], mix.weights.values()
    others = np.random.default_rng(0).choice(count, min(_OTHERS, count), replace=False)
    items = np.full((users, _BEST + _OTHERS), -1, np.int64)
    signals = np.empty((len(usual), *items.shape), np.float32)
    moments, arrays = holdout.queries.moments, mix.arrays
    order = np.arange(users) if moments is None else np.argsort(moments)

    def fill(block: slice) -> None:
        rows = order[block]
        seen = holdout.seen[rows]
        ask = mix.ask(holdout.queries.block(rows), seen)
        found = [
            arrays.xp.broadcast_to(s.all_scores(ask), seen.shape) for s in mix.signals.values()
        ]
        total = sum(weight * signal for weight, signal in zip(usual, found, strict=True))
        best = arrays.top(total, seen, _BEST).items
        is_taken = (best[:, :, None] == others).any(axis=1) | seen[:, others].toarray()
        items[rows, : _BEST + len(others)] = np.hstack([best, np.where(is_taken, -1, others)])
        cells = arrays.put(np.arange(len(rows))[:, None]), arrays.put(items[rows])
        signals[:, rows] = [arrays.get(signal[cells]) for signal in found]

    arrays.for_users(fill, users, count)
    hits = Hits(items, holdout.relevant)
    targets = (hits.hits / np.sqrt(hits.totals)[:, None]).astype(np.float32)
    return Candidates(signals, items >= 0, targets)
