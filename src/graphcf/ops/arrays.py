"""`scoring.arrays` on a torch device, so that scorers, filters and the SVD run there."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from graphcf.kernels.ranking import Ranking
from graphcf.ops import reference
from graphcf.ops.backends import backend
from graphcf.scoring.arrays import HOST, Arrays
from graphcf.scoring.gram import Gram

_BLOCK_CELLS = 2**26


def arrays_on(device: torch.device) -> Arrays:
    return DeviceArrays(device) if device.type == "cuda" else HOST


class DeviceArrays(Arrays):
    xp, lanes = torch, 256

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def put(self, values: Any) -> Tensor:
        if not isinstance(values, Tensor):
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        return values.to(self.device, torch.float32 if values.is_floating_point() else None)

    def get(self, values: Tensor) -> NDArray:
        return values.cpu().numpy()

    def empty(self, rows: int, width: int) -> Tensor:
        return torch.empty(rows, width, device=self.device)

    def for_users(self, work: Callable[[slice], None], users: int, items: int) -> None:
        size = self.lanes * max(1, _BLOCK_CELLS // (items * self.lanes))
        for first in range(0, users, size):
            work(slice(first, first + size))

    def times(self, matrix: csr_array, x: Tensor) -> Tensor:
        return _Sparse(matrix, self).times(x)

    def gram(self, matrix: csr_array, threads: bool) -> Gram:
        return _DeviceGram(matrix, self)

    def add_and_turn(
        self, x: Tensor, scales: Tensor, matrix: Tensor, panel: Tensor, out: Tensor
    ) -> None:
        out.copy_(torch.addmm(scales[:, None] * x, matrix, panel).T[: len(out)])

    def scaled_asinh(self, x: Tensor, scales: Tensor) -> None:
        x.div_(scales).asinh_()

    def inverse(self, matrix: NDArray) -> NDArray | None:
        # The card holds the matrix, its factor and the inverse.
        if (
            self.device.type == "cuda"
            and 3.2 * matrix.nbytes > torch.cuda.mem_get_info(self.device)[0]
        ):
            return super().inverse(matrix)
        factor, failed = torch.linalg.cholesky_ex(self.put(matrix))
        if failed:
            return None
        # The inverse is symmetric and in column order, so its transpose copies as it lies.
        torch.from_numpy(matrix).copy_(torch.cholesky_inverse(factor).mT)
        return matrix

    def top(self, scores: Tensor, seen: csr_array, k: int, bias: Any = None) -> Ranking:
        biased = scores + (0 if bias is None else bias)
        return Ranking(*map(self.get, reference.best(biased, *self.indices(seen), k)))

    def keys(self, items: Any) -> Tensor:
        return self.put(items).contiguous()

    def top_by_product(
        self, users: Any, keys: Tensor, bias: Any, seen: csr_array, k: int
    ) -> Ranking:
        found = backend(keys).topk(self.put(users), keys, self.put(bias), *self.indices(seen), k)
        return Ranking(*map(self.get, found))

    def indices(self, matrix: csr_array) -> tuple[Tensor, Tensor]:
        return self.put(matrix.indptr).int(), self.put(matrix.indices).int()


class _Sparse:
    """Any CSR matrix, with what the sparse product reads of a `Pattern`."""

    def __init__(self, matrix: csr_array, arrays: DeviceArrays) -> None:
        self.nodes, self.values = matrix.shape[0], arrays.put(matrix.data).float()
        self.starts, self.columns = arrays.put(matrix.indptr).long(), arrays.indices(matrix)[1]

    def times(self, x: Tensor) -> Tensor:
        return backend(x).product(self, self.values, x.contiguous())


class _DeviceGram(Gram):
    def __init__(self, matrix: csr_array, arrays: DeviceArrays) -> None:
        self.forward, self.back = (_Sparse(each, arrays) for each in (matrix, matrix.T.tocsr()))

    def half(self, x: Any, out: Any) -> Any:
        return out.copy_(self.forward.times(x))

    def half_of_few(self, cells: tuple, out: Any) -> Any:
        x = out.new_zeros(self.back.nodes, out.shape[1])
        return self.half(x.index_put_(cells[:2], cells[2]), out)

    def step(self, half: Any, x: Any, out: Any, a: float, b: float, c: float) -> Any:
        total = self.back.times(half).mul_(float(a))
        for term, factor in ((x, b), (out, c)):
            if factor:  # Otherwise the buffer may hold anything.
                total.add_(term, alpha=float(factor))
        return out.copy_(total)
