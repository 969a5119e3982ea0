"""From a log's rows to distinct, filtered user-item pairs."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.activity import Activity
from graphcf.data.log import Log
from graphcf.data.reading import SettledReading

Part = Literal["train", "valid", "test"]
PARTS: tuple[Part, ...] = ("train", "valid", "test")
TRAIN, VALID, TEST = range(3)


def incidence(users: NDArray, items: NDArray, shape: tuple[int, int]) -> csr_array:
    """A boolean matrix with these cells set."""
    return csr_array((np.ones(len(users), bool), (users, items)), shape=shape)


@dataclass(frozen=True)
class Pairs:
    """Interactions, each in one of `PARTS`.

    `history` keeps every row read, whatever is filtered. If there is a `shown`, the test ranks only
    those cells. `unwanted` has the pairs of the history that were only disliked or returned,
    and `refused` those of which the training rows alone say so.
    `days` are the times as steps of a `Calendar`.
    """

    user_ids: list[str]
    item_ids: list[str]
    history: csr_array
    users: NDArray
    items: NDArray
    parts: NDArray
    ratings: NDArray | None = None
    times: NDArray | None = None
    days: NDArray | None = None
    propensities: NDArray | None = None
    quantities: NDArray | None = None
    shown: csr_array | None = None
    unwanted: csr_array | None = None
    refused: csr_array | None = None
    reading: SettledReading = field(default_factory=lambda: SettledReading.unchecked({}))
    is_preset: bool = False
    are_days: bool = False  # whether `times` are days since 1970, and not just an order
    activity: Activity | None = None

    @classmethod
    def from_logs(cls, logs: dict[int, Log]) -> Pairs:
        """Put the rows of each part's log on common ids."""
        # Unusable rows go last, and only into the history.
        each = [*logs.values(), *(log.unusable for log in logs.values() if log.unusable)]
        user_ids, users = _join([log.user_ids for log in each], [log.users for log in each])
        item_ids, items = _join([log.item_ids for log in each], [log.items for log in each])
        sizes = [len(log.users) for log in logs.values()]
        parts, columns = np.repeat(np.array(list(logs), np.int8), sizes), dict[str, Any]()
        for name in ("ratings", "times", "propensities", "quantities"):
            found = [getattr(log, name) for log in logs.values()]
            if any(column is not None for column in found):
                blanks = (np.full(size, np.nan, np.float32) for size in sizes)
                filled = [b if c is None else c for c, b in zip(found, blanks, strict=True)]
                columns[name] = np.concatenate(filled)
        history = incidence(users, items, (len(user_ids), len(item_ids)))
        return cls(
            user_ids, item_ids, history, users[: len(parts)], items[: len(parts)], parts, **columns
        )

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: NDArray) -> Pairs:
        columns: dict[str, Any] = {
            k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **columns)

    def liked(self, rows: NDArray[np.bool_]) -> Pairs:
        """These rows. A pair that has none of them is unwanted."""

        def left_out(before: csr_array | None, among: NDArray | bool) -> csr_array:
            kept, left = (
                incidence(self.users[mask], self.items[mask], self.history.shape)
                for mask in (rows & among, ~rows & among)
            )
            return (left if before is None else left + before) > kept

        unwanted = left_out(self.unwanted, True)
        refused = left_out(self.refused, self.parts == TRAIN) if self.parts.any() else unwanted
        return replace(self[rows], unwanted=unwanted, refused=refused)

    def keys(self) -> NDArray[np.int64]:
        return self.users.astype(np.int64) * len(self.item_ids) + self.items

    def counts(self) -> tuple[int, int, int]:
        """Users, items and rows."""
        users, items = (int(np.count_nonzero(np.bincount(x))) for x in (self.users, self.items))
        return users, items, len(self)

    def merged(self, apart: NDArray | None = None) -> Pairs:
        """One row for each pair, or for each pair and value of `apart`, sorted.

        Repeats keep the first part and time, and the top propensity.
        """
        keys = self.keys()
        order = np.argsort(keys) if apart is None else np.lexsort((apart, keys))
        is_first = np.diff(keys[order], prepend=-1) != 0
        if apart is not None:
            is_first[1:] |= np.diff(apart[order]) != 0
        firsts = np.flatnonzero(is_first)
        rules: dict[str, np.ufunc] = dict.fromkeys(("parts", "times", "days"), np.minimum)
        rules["propensities"] = np.maximum
        columns: dict[str, Any] = {
            name: rule.reduceat(column[order], firsts)
            for name, rule in rules.items()
            if (column := getattr(self, name)) is not None
        }
        users, items = self.users[order[firsts]], self.items[order[firsts]]
        return replace(self, users=users, items=items, ratings=None, quantities=None, **columns)

    def visits(self) -> Pairs:
        """One row for each day on which a pair was chosen. Without days, each row is a visit."""
        if self.days is not None:
            return self.merged(self.days)
        return self.merged(np.argsort(np.argsort(self.parts, kind="stable")))

    def among(self, other: Pairs) -> Pairs:
        """The rows whose user and item both occur there."""
        return self[np.isin(self.users, other.users) & np.isin(self.items, other.items)]

    def core(self, per_user: int, per_item: int, once: bool = False) -> Pairs:
        """Drop users and items with too few rows, until none is left or just `once`.

        Given validation and test parts do not count, so they cannot change what is trained on.
        """
        pairs = self
        while per_user > 1 or per_item > 1:
            train = pairs.parts == TRAIN
            by_user = np.bincount(pairs.users[train], minlength=len(self.user_ids))
            by_item = np.bincount(pairs.items[train], minlength=len(self.item_ids))
            kept = (by_user[pairs.users] >= per_user) & (by_item[pairs.items] >= per_item)
            pairs = pairs[kept]
            if once or kept.all():
                break
        return pairs


def _join(id_lists: list[list[str]], codes: list[NDArray]) -> tuple[list[str], NDArray]:
    if len(id_lists) == 1:
        return id_lists[0], codes[0]
    ids = sorted(dict.fromkeys(name for names in id_lists for name in names))
    place = {name: index for index, name in enumerate(ids)}
    tables = (np.array([place[name] for name in names], np.int32) for names in id_lists)
    return ids, np.concatenate([table[old] for table, old in zip(tables, codes, strict=True)])
