"""Train, validation and test matrices, numbered for a model."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.items import Items
from graphcf.data.log import GOAL
from graphcf.data.pairs import PARTS, TEST, TRAIN, Pairs, Part, incidence, joined, present
from graphcf.data.past import Baskets, Past, Visits


@dataclass(frozen=True)
class Split:
    """Users and items with training pairs come first, and a model knows only those.

    So nothing that is held out changes a model's size or its random draws. `train` covers just
    them. `valid` and `test` have the same rows and a column for every item: an item that no one
    trained on is a miss. `history` covers all ids.

    With `rebuys`, a pair can be in several parts. If each user is cut at a time of their own,
    `moments` has for each held-out part the age of the last day that may be known. `train` also
    holds the pairs that only show interest, such as views. Those hide nothing, unlike `owned` ones.
    """

    user_ids: list[str]
    item_ids: list[str]
    history: csr_array
    train: csr_array
    valid: csr_array
    test: csr_array
    counts: dict[str, int]
    given_propensities: dict[Part, NDArray] | None = None
    planted: csr_array | None = None
    shown: csr_array | None = None
    unwanted: csr_array | None = None
    refused: csr_array | None = None  # shaped as `train`: known dislikes and returns
    pairs: Pairs | None = None  # what it was made from
    new_users: int = 0  # in the test, with no training pair
    rebuys: bool = False
    visits: Visits | None = None
    moments: dict[Part, NDArray] | None = None
    guests: Baskets | None = None
    baskets: dict[Part, Baskets | None] = field(default_factory=dict)  # held out, with repeats
    tests_after_valid: bool = False  # whether the test has the validation items in the history

    @classmethod
    def from_pairs(
        cls, pairs: Pairs, planted: NDArray | None = None, past: Past | None = None
    ) -> Split:
        """`planted` marks the rows that are noise."""
        goals = pairs
        if past and (interests := past.interests):
            pairs = joined(pairs, interests)
            planted = None if planted is None else np.pad(planted, (0, len(interests)))
        trained = pairs.parts == TRAIN
        user_order, user_count = _trained_first(pairs.users, trained, len(pairs.user_ids))
        item_order, item_count = _trained_first(pairs.items, trained, len(pairs.item_ids))
        user_rows, item_rows = (np.argsort(x).astype(np.int32) for x in (user_order, item_order))
        users, items = user_rows[pairs.users], item_rows[pairs.items]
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
        history = pairs.history[user_order]
        history = csr_array(
            (history.data, item_rows[history.indices], history.indptr), history.shape
        )
        history.sort_indices()
        shape = user_count, item_count

        def trained_part(cells: csr_array | None) -> csr_array | None:
            if cells is None:
                return None
            return cells[user_order[:user_count]][:, item_order[:item_count]]

        is_published = pairs.is_preset or pairs.reading.rules < 3
        refused = None if is_published else trained_part(pairs.refused)
        split = cls(
            user_ids=[pairs.user_ids[index] for index in user_order.tolist()],
            item_ids=[pairs.item_ids[index] for index in item_order.tolist()],
            history=history,
            counts=counts,
            given_propensities=propensities or None,
            planted=None if planted is None else incidence(users[planted], items[planted], shape),
            shown=trained_part(pairs.shown),
            refused=refused.sorted_indices() if refused is not None and refused.nnz else None,
            unwanted=None if pairs.unwanted is None else pairs.unwanted[user_order][:, item_order],
            pairs=replace(goals, times=None, days=None),
            new_users=len(np.unique(users[(pairs.parts == TEST) & (users >= user_count)])),
            **matrices,
        )
        if past is None:
            return split
        visits, moments = past.visits(split.train, user_rows, item_rows), None
        held: dict[Part, Baskets | None] = {
            part: past.later_baskets(code, user_rows, item_rows, split.test.shape)
            for code, part in enumerate(PARTS)
            if code != TRAIN
        }
        if past.each_user_apart and pairs.days is not None:
            moments = {part: np.zeros(user_count, np.float32) for part in PARTS[1:]}
            for part, by_user in moments.items():
                rows = (pairs.parts == PARTS.index(part)) & (users < user_count)
                by_user[users[rows]] = past.ages(pairs.days[rows] - 1)
        more = {"guests": past.guest_baskets(item_rows, item_count), "baskets": held}
        return replace(split, rebuys=past.rebuys, visits=visits, moments=moments, **more)  # type: ignore[arg-type]

    @cached_property
    def owned(self) -> csr_array:
        """The training pairs that reached the goal."""
        if self.visits is None or self.visits.kinds is None:
            return self.train
        has_goal = present(self.visits.edges[self.visits.kinds == GOAL], self.train.nnz)
        owned = csr_array(
            (has_goal, self.train.indices, self.train.indptr), self.train.shape, copy=True
        )
        owned.eliminate_zeros()
        return owned

    @property
    def items(self) -> Items | None:
        return self.pairs.described if self.pairs else None

    @property
    def new_items(self) -> int:
        """How many of the test's items have no training pair."""
        return len(np.unique(self.test.indices[self.test.indices >= self.train.shape[1]]))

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
        for matrix in (self.train, self.valid, self.test, self.shown, self.refused):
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
        guests = () if self.guests is None else (self.guests.items.indices, self.guests.ages)
        for column in (*(self.visits or ()), *guests):
            digest.update(b"" if column is None else column.astype("<f8").data)
        items = {"catalogue": self.items.catalogue.fingerprint} if self.items else {}
        return {"fingerprint": self.fingerprint, "seen": digest.hexdigest()[:16]} | items


def _trained_first(nodes: NDArray, trained: NDArray, count: int) -> tuple[NDArray, int]:
    """Order ids as trained, only held out, filtered away; and count the first kind."""
    kind = np.full(count, 2, np.int8)
    kind[nodes] = 1
    kind[nodes[trained]] = 0
    return np.argsort(kind, kind="stable"), int((kind == 0).sum())
