"""Train, validation and test matrices, numbered for a model."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.pairs import PARTS, TRAIN, Pairs, Part, incidence


@dataclass(frozen=True)
class Split:
    """Users and items with training pairs come first, and a model knows only those.

    So nothing that is held out changes a model's size or its random draws. `train` covers just
    them. `valid` and `test` have the same rows and a column for every item: an item that no one
    trained on is a miss. `history` covers all ids.
    """

    user_ids: list[str]
    item_ids: list[str]
    history: csr_array
    train: csr_array
    valid: csr_array
    test: csr_array
    counts: dict[str, int]
    given_propensities: dict[Part, NDArray] | None
    planted: csr_array | None
    shown: csr_array | None
    unwanted: csr_array | None

    @classmethod
    def from_pairs(cls, pairs: Pairs, planted: NDArray | None = None) -> "Split":
        """`planted` marks the rows that are noise."""
        trained = pairs.parts == TRAIN
        user_order, user_count = _trained_first(pairs.users, trained, len(pairs.user_ids))
        item_order, item_count = _trained_first(pairs.items, trained, len(pairs.item_ids))
        users = np.argsort(user_order).astype(np.int32)[pairs.users]
        items = np.argsort(item_order).astype(np.int32)[pairs.items]
        counts = dict(zip(("users", "items"), pairs.counts(), strict=False))
        matrices, propensities = {}, {}
        for code, part in enumerate(PARTS):
            rows = (pairs.parts == code) & (users < user_count)
            shape = user_count, item_count if code == TRAIN else counts["items"]
            matrices[part] = incidence(users[rows], items[rows], shape)
            counts[part] = matrices[part].nnz
            if pairs.propensities is not None:
                propensities[part] = pairs.propensities[rows][
                    np.lexsort((items[rows], users[rows]))
                ]
        history = pairs.history[user_order][:, item_order]
        history.sort_indices()
        shape, shown = (user_count, item_count), pairs.shown
        if shown is not None:
            shown = shown[user_order[:user_count]][:, item_order[:item_count]]
        return cls(
            user_ids=[pairs.user_ids[index] for index in user_order.tolist()],
            item_ids=[pairs.item_ids[index] for index in item_order.tolist()],
            history=history,
            counts=counts,
            given_propensities=propensities or None,
            planted=None if planted is None else incidence(users[planted], items[planted], shape),
            shown=shown,
            unwanted=None if pairs.unwanted is None else pairs.unwanted[user_order][:, item_order],
            **matrices,
        )

    @cached_property
    def item_degrees(self) -> NDArray:
        return np.bincount(self.train.indices, minlength=self.counts["items"])

    def propensities(self, part: Part) -> NDArray[np.float32]:
        """For each pair of a part in CSR order: as given, else sqrt(d_i / max d)."""
        if self.given_propensities:
            return self.given_propensities[part]
        by_item = np.sqrt(np.maximum(self.item_degrees, 1) / self.item_degrees.max())
        return by_item.astype(np.float32)[getattr(self, part).indices]

    @cached_property
    def fingerprint(self) -> str:
        """Equal for equal splits, whatever the form and row order of their files."""
        ids = self.user_ids[: self.counts["users"]], self.item_ids[: self.counts["items"]]
        digest = hashlib.sha256(json.dumps(ids).encode())
        for matrix in (self.train, self.valid, self.test, self.shown):
            if matrix is not None:
                digest.update(matrix.indptr.astype("<i8"))
                digest.update(matrix.indices.astype("<i4"))
        for values in (self.given_propensities or {}).values():
            digest.update(values.astype("<f4").data)
        return digest.hexdigest()[:16]

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """The split's, and that of all that users were seen with, on which their lists depend."""
        digest = hashlib.sha256(json.dumps([self.user_ids, self.item_ids]).encode())
        digest.update(self.history.indptr.astype("<i8"))
        digest.update(self.history.indices.astype("<i4"))
        return {"fingerprint": self.fingerprint, "seen": digest.hexdigest()[:16]}


def _trained_first(nodes: NDArray, trained: NDArray, count: int) -> tuple[NDArray, int]:
    """Order ids as trained, only held out, filtered away; and count the first kind."""
    kind = np.full(count, 2, np.int8)
    kind[nodes] = 1
    kind[nodes[trained]] = 0
    return np.argsort(kind, kind="stable"), int((kind == 0).sum())
