"""Moving numbers between Arrow and NumPy.

Arrow's own converters import pandas if it is installed, which takes longer than most reads.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_numpy(numbers: pa.Array | pa.ChunkedArray) -> NDArray:
    """Return numbers, none of them null, as a read-only array."""
    if isinstance(numbers, pa.ChunkedArray):
        numbers = pa.concat_arrays(numbers.chunks or [pa.nulls(0, numbers.type)])
    return np.from_dlpack(numbers)


def to_arrow(numbers: NDArray) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def as_one_value(data: bytes | memoryview, kind: pa.DataType) -> pa.Array:
    """View `data` as an array of one large string or large binary value."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    return pa.Array.from_buffers(kind, 1, [None, offsets, pa.py_buffer(data)])


def as_file(data: bytes | memoryview) -> pa.BufferReader:
    """A copy that Arrow owns. Its threads abort the program if they free Python's at exit."""
    copy = pa.allocate_buffer(len(data))
    memoryview(copy).cast("B")[:] = data
    return pa.BufferReader(copy)
