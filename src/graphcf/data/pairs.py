"""From a log's rows to distinct, filtered user-item pairs."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.activity import Activity
from graphcf.data.log import GOAL, Log
from graphcf.data.reading import SettledReading

if TYPE_CHECKING:
    from graphcf.data.items import Items

Part = Literal["train", "valid", "test"]
PARTS: tuple[Part, ...] = ("train", "valid", "test")
TRAIN, VALID, TEST = range(3)


def incidence(users: NDArray, items: NDArray, shape: tuple[int, int]) -> csr_array:
    """A boolean matrix with these cells set."""
    return csr_array((np.ones(len(users), bool), (users, items)), shape=shape)


def present(numbers: NDArray, count: int) -> NDArray[np.bool_]:
    """Which of the numbers below `count` occur."""
    flags = np.zeros(count, bool)
    flags[numbers] = True
    return flags


class Guests(NamedTuple):
    """Rows without a user: each one's order or session, item and time."""

    baskets: NDArray
    items: NDArray
    times: NDArray | None


@dataclass(frozen=True)
class Pairs:
    """Interactions, each in one of `PARTS`.

    `history` keeps every row that reached the goal, whatever is filtered. If there is a `shown`,
    the test ranks only those cells. `unwanted` has the pairs of the history that were only disliked
    or returned, and `refused` those of which the training rows alone say so.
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
    kinds: NDArray | None = None
    guests: Guests | None = None
    described: Items | None = None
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
                columns[name] = np.concatenate(filled) if len(filled) > 1 else filled[0]
        is_goal: Any = slice(None)
        if any(log.kinds is not None for log in logs.values()):
            kinds = (np.zeros(len(x.users), np.int8) if x.kinds is None else x.kinds for x in each)
            is_goal = (all_kinds := np.concatenate(list(kinds))) == GOAL
            columns["kinds"] = all_kinds[: len(parts)]
        history = incidence(users[is_goal], items[is_goal], (len(user_ids), len(item_ids)))
        return cls(
            user_ids, item_ids, history, users[: len(parts)], items[: len(parts)], parts, **columns
        )

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: NDArray) -> Pairs:
        if rows.dtype == bool and rows.all():
            return self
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

    def are_in(self, other: Pairs) -> NDArray[np.bool_]:
        """For each row, whether its pair occurs there. `np.isin` takes thirty times as long."""
        cells = incidence(other.users, other.items, self.history.shape)
        return cells[self.users, self.items] if len(self) else np.zeros(0, bool)

    def counts(self) -> tuple[int, int, int]:
        """Users, items and rows."""
        users = present(self.users, len(self.user_ids)).sum()
        return int(users), int(present(self.items, len(self.item_ids)).sum()), len(self)

    def sorted(self, *apart: NDArray) -> Pairs:
        """By user, item and then these columns of whole numbers."""
        keys, bound = self.keys(), len(self.user_ids) * len(self.item_ids)
        for column in apart if len(self) else ():
            low, size = int(column.min()), int(column.max()) - int(column.min()) + 1
            if (bound := bound * size) >= 2**63:
                return self[np.lexsort((*apart[::-1], self.keys()))]
            keys *= size
            keys += column - low
        return self if (keys[1:] >= keys[:-1]).all() else self[np.argsort(keys)]

    def merged(self, *apart: str) -> Pairs:
        """One row for each pair, or for each pair and value of the columns named `apart`, sorted.

        Repeats keep the first part and time, and the top propensity.
        """
        rows = replace(self, ratings=None, quantities=None).sorted(
            *(getattr(self, n) for n in apart)
        )
        is_first = np.ones(len(rows), bool)
        columns = (getattr(rows, name) for name in ("users", "items", *apart))
        is_first[1:] = reduce(np.logical_or, (each[1:] != each[:-1] for each in columns))
        if is_first.all():
            return rows
        merged, repeats = rows[is_first], np.flatnonzero(~is_first)
        rules: dict[str, np.ufunc] = dict.fromkeys(("parts", "times", "days"), np.minimum)
        for name, rule in (rules | {"propensities": np.maximum}).items():
            if (column := getattr(rows, name)) is not None:
                rule.at(
                    getattr(merged, name), repeats - np.arange(len(repeats)) - 1, column[repeats]
                )
        return merged

    def visits(self) -> Pairs:
        """One row for each kind and day on which a pair was chosen. Without days, every row."""
        if self.days is not None:
            return self.merged("days", *["kinds"] * (self.kinds is not None))
        return replace(self, ratings=None, quantities=None).sorted(self.parts)

    def among(self, other: Pairs) -> Pairs:
        """The rows whose user and item both occur there."""
        users = present(other.users, len(self.user_ids))
        items = present(other.items, len(self.item_ids))
        return self[users[self.users] & items[self.items]]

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


def joined(pairs: Pairs, hints: Pairs) -> Pairs:
    """The pairs, and after them the hints as training rows."""
    hints = replace(hints, parts=np.zeros_like(hints.parts))
    columns: dict[str, Any] = {
        name: np.concatenate([column, getattr(hints, name)])
        for name, column in vars(pairs).items()
        if isinstance(column, np.ndarray)
    }
    return replace(pairs, **columns)
