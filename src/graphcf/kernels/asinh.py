"""The inverse hyperbolic sine. Without AVX-512, NumPy's takes one number at a time."""

import numpy as np
from numpy.typing import NDArray

from graphcf.kernels.compiling import kernel

_ROOT_HALF = int(np.float32(0.5**0.5).view(np.int32))
_LOG_2, _ONE, _TWO = np.float32(np.log(2)), np.float32(1), np.float32(2)
_THIRD, _FIFTH, _SEVENTH = np.float32(1 / 3), np.float32(1 / 5), np.float32(1 / 7)


@kernel(inline="always")
def _log(x: np.float32) -> np.float32:
    """With x = 2^e m for an m near 1: e log 2 + 2 atanh((m - 1) / (m + 1)), by its series."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - _ONE) / (mantissa + _ONE)
    square = ratio * ratio
    series = _ONE + square * (_THIRD + square * (_FIFTH + square * _SEVENTH))
    return np.float32(exponent) * _LOG_2 + _TWO * ratio * series


@kernel(nogil=True, error_model="numpy")
def scaled_asinh(x: NDArray, scales: NDArray) -> None:
    """`x = asinh(x / scales)` for x of (n, m) and scales of (n, 1), to about 1e-6."""
    for row in range(len(x)):
        factor = _ONE / scales[row, 0]
        for column in range(x.shape[1]):
            size = abs(x[row, column]) * factor
            x[row, column] = np.copysign(_log(size + np.sqrt(size * size + _ONE)), x[row, column])
