"""A softmax regression for the weights of a blend's signals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import Hits
from graphcf.kernels.ranking import top_by_score
from graphcf.kernels.threads import in_blocks
from graphcf.scoring.mix import MixScorer

# A list is decided among the best items. The others keep a weight from lifting the tail unseen.
_BEST, _OTHERS = 250, 100
_PULL = 1e-3
_NEVER_NEGATIVE = "model", "filter", "ease", "recent_items"


def fitted_weights(mix: MixScorer, holdout: Holdout) -> dict[str, float]:
    """The weights under which the held-out items are likeliest, pulled towards the mix's own."""
    usual = np.array(list(mix.weights.values()), np.float32)
    signals, is_open, targets = _candidates(mix, holdout, usual)
    bounds = [(0 if name in _NEVER_NEGATIVE else None, None) for name in mix.weights]
    weights = softmax_regression(signals, is_open, targets, usual, bounds)
    return dict(zip(mix.weights, weights.round(4).tolist(), strict=True))


def softmax_regression(
    signals: NDArray, is_open: NDArray, targets: NDArray, usual: NDArray, bounds: list
) -> NDArray:
    """Minimise -sum(targets log softmax(w . signals)) / sum(targets) + pull |w - usual|^2.

    `signals` is (S, users, candidates), and the other two (users, candidates). The pull is 0.001
    plus one over the number of users with a target, so that a few users move little.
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


def _candidates(mix: MixScorer, holdout: Holdout, usual: NDArray) -> tuple[NDArray, ...]:
    """The regression's arrays. A user's held-out items share a weight of 1, candidates or not."""
    users, count = len(holdout.users), mix.train.shape[1]
    others = np.random.default_rng(0).choice(count, min(_OTHERS, count), replace=False)
    items = np.empty((users, _BEST + len(others)), np.int64)
    signals = np.empty((len(usual), *items.shape), np.float32)
    moments = holdout.queries.moments
    order = np.arange(users) if moments is None else np.argsort(moments)

    def fill(block: slice) -> None:
        rows = order[block]
        seen = holdout.seen[rows]
        found = mix.signals(holdout.queries.block(rows), seen)
        total: Any = sum(weight * signal for weight, signal in zip(usual, found, strict=True))
        best = top_by_score(total, seen, _BEST).items
        is_taken = (best[:, :, None] == others).any(axis=1) | seen[:, others].toarray()
        items[rows] = chosen = np.hstack([best, np.where(is_taken, -1, others)])
        signals[:, rows] = [np.take_along_axis(signal, chosen, axis=1) for signal in found]

    in_blocks(fill, users, mix.block_size)
    hits = Hits(items, holdout.relevant)
    return signals, items >= 0, (hits.hits / hits.totals[:, None]).astype(np.float32)
