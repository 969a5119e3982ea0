"""A small net over the signals, which can learn that one matters only beside another."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from graphcf.scoring.storable import Plain

_HIDDEN, _STEPS, _USERS_IN_A_STEP, _RATE = 16, 400, 64, 0.03


@dataclass(frozen=True)
class Net(Plain):
    """output . relu(inputs s + bias), for signals s within the range that it was trained on."""

    kind = "net"
    low: NDArray
    high: NDArray
    inputs: NDArray
    bias: NDArray
    output: NDArray
    least: NDArray  # its lowest value in training

    def __call__(self, signals: NDArray) -> NDArray:
        """From (signals, users, candidates) to (users, candidates)."""
        flat = signals.reshape(len(signals), -1).clip(self.low[:, None], self.high[:, None])
        hidden = self.inputs @ flat
        hidden += self.bias[:, None]
        return (self.output @ np.maximum(hidden, 0, out=hidden)).reshape(signals.shape[1:])

    @classmethod
    def trained(cls, signals: NDArray, sums: NDArray, targets: NDArray) -> Self:
        """By Adam, on the softmax of the linear `sums` plus the net. Closed places have -inf."""
        rng, found = np.random.default_rng(0), signals[:, sums > -np.inf]
        mean, scale = found.mean(axis=1), found.std(axis=1) + 1e-3
        inputs = rng.normal(0, len(signals) ** -0.5, (_HIDDEN, len(signals))).astype(np.float32)
        weights = [inputs, np.zeros(_HIDDEN, np.float32), np.zeros(_HIDDEN, np.float32)]
        moments = [np.zeros((2, *each.shape), np.float32) for each in weights]
        for step in range(_STEPS):
            rows = rng.integers(len(sums), size=_USERS_IN_A_STEP)
            x = (signals[:, rows].reshape(len(signals), -1) - mean[:, None]) / scale[:, None]
            hidden = np.maximum(weights[0] @ x + weights[1][:, None], 0)
            chances = softmax(sums[rows] + (weights[2] @ hidden).reshape(len(rows), -1), axis=1)
            slopes = (chances * targets[rows].sum(axis=1, keepdims=True) - targets[rows]).ravel()
            back = (hidden > 0) * slopes
            gradients = (
                weights[2][:, None] * (back @ x.T),
                weights[2] * back.sum(axis=1),
                hidden @ slopes,
            )
            for weight, (first, second), gradient in zip(weights, moments, gradients, strict=True):
                first += 0.1 * (gradient - first)
                second += max(0.02, 1 / (step + 1)) * (gradient**2 - second)
                weight -= (
                    _RATE * (1 - step / _STEPS) * (first / (np.sqrt(second) + 1e-8) + 0.02 * weight)
                )
        inputs = weights[0] / scale
        ends, none = (found.min(axis=1), found.max(axis=1)), np.zeros(1, np.float32)
        net = cls(*ends, inputs, weights[1] - inputs @ mean, weights[2], none)
        return replace(net, least=net(found).min(keepdims=True))
