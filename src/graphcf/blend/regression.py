"""A softmax regression for the weights of a blend's signals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from graphcf.blend.evidence import Evidence
from graphcf.blend.links import Links
from graphcf.blend.net import Net
from graphcf.blend.scorer import MixScorer
from graphcf.blend.weights import ON_BASKET, Case, Weights, priors, weighted_sum
from graphcf.kernels.threads import one_blas_thread

_PULL = 1e-3
_LEAST_GAIN = 0.004  # in the log-likelihood of a choice
_FEWEST_TO_JUDGE = 800  # users who chose one of their candidates


def fitted_weights(mix: MixScorer, case: Case, parts: Sequence[Evidence]) -> Weights:
    """The weights under which the held-out items are likeliest, pulled towards their priors."""
    usual = priors(mix.signals, case)
    return _regressed(mix, usual, parts) if parts else usual


def _regressed(mix: MixScorer, usual: Weights, parts: Sequence[Evidence]) -> Weights:
    signals = (mix.signals[name.removeprefix(ON_BASKET)] for name in usual)
    bounds = [
        (prior, prior) if each.keeps_its_prior else (0 if each.never_negative else -np.inf, np.inf)
        for each, prior in zip(signals, usual.values(), strict=True)
    ]
    weights = softmax_regression(*_joined(parts, usual), np.array([*usual.values()]), bounds)
    return dict(zip(usual, weights.round(4).tolist(), strict=True))


def without_idle_tables(mix: MixScorer, weights: Weights, parts: Sequence[Evidence]) -> Weights:
    """The tables of order are the costliest signals, so they go if they add next to nothing."""
    rest = {
        name: weight
        for name, weight in weights.items()
        if not (isinstance(each := mix.signals[name], Links) and each.half_life)
    }
    if len(rest) == len(weights) or sum(len(each.targets) for each in parts) < _FEWEST_TO_JUDGE:
        return weights
    rest = _regressed(mix, rest, parts)
    gain = _likelihood(weights, parts) - _likelihood(rest, parts)
    return weights if gain > _LEAST_GAIN else rest


def _likelihood(weights: Weights, parts: Sequence[Evidence]) -> float:
    signals, is_open, targets = _joined(parts, weights)
    sums = np.where(is_open, weighted_sum(weights, signals), -1e9)
    return float((targets * log_softmax(sums, axis=1)).sum() / targets.sum())


def fitted_net(weights: Weights, parts: Sequence[Evidence]) -> Net | None:
    """A net beside the weights, if it clearly lifts the choices of users whom it has not seen."""
    if sum(len(each.targets) for each in parts) < _FEWEST_TO_JUDGE:
        return None
    signals, is_open, targets = _joined(parts, weights)
    sums = np.where(is_open, weighted_sum(weights, signals), -np.inf)
    is_held = np.arange(len(targets)) % 4 == 0
    with one_blas_thread():
        net = Net.trained(signals[:, ~is_held], sums[~is_held], targets[~is_held])
    scores = sums[is_held], sums[is_held] + net(signals[:, is_held])
    before, after = (log_softmax(each, axis=1).clip(-50) for each in scores)
    gains = (targets[is_held] * (after - before)).sum(axis=1)
    return net if gains.mean() > 2 * gains.std() / len(gains) ** 0.5 else None


def _joined(parts: Sequence[Evidence], weights: Weights) -> tuple[NDArray, NDArray, NDArray]:
    """Of several spans. A signal that an earlier one lacked is 0 there."""

    def aligned(part: Evidence) -> NDArray:
        by_name = dict(zip(part.names, part.signals, strict=True))
        return np.array([by_name.get(name, 0 * part.targets) for name in weights])

    width = max(part.targets.shape[1] for part in parts)
    arrays = ((aligned(part), part.is_open, part.targets) for part in parts)
    padded = (
        [np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, width - x.shape[-1])]) for x in each]
        for each in arrays
    )
    signals, is_open, targets = (
        np.concatenate(each, axis=-2) for each in zip(*padded, strict=True)
    )
    return signals, is_open, targets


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
    closed, pulled = np.where(is_open, 0, -1e9).astype(np.float32), flat @ targets.ravel()
    # L-BFGS needs far fewer steps when all signals have one scale.
    scales = flat[:, :: 1 + flat.shape[1] // 20_000].std(axis=1).astype(float) + 0.1

    def loss(scaled: NDArray) -> tuple[float, NDArray]:
        weights = scaled / scales
        scores = (weights.astype(np.float32) @ flat).reshape(targets.shape) + closed
        scores -= (highest := scores.max(axis=1, keepdims=True))
        sums, away = np.exp(scores, out=scores).sum(axis=1, keepdims=True), weights - usual
        value = (shares * (highest + np.log(sums))).sum(dtype=float) - weights @ pulled
        gradient = flat @ (scores * (shares / sums)).ravel() - pulled
        return value + pull * away @ away, (gradient + 2 * pull * away) / scales

    with one_blas_thread():
        limits = np.array(bounds) * scales[:, None]
        return minimize(loss, usual * scales, jac=True, bounds=limits, tol=1e-6).x / scales
