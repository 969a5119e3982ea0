"""Requests for users' lists that come in together share one call, which costs little more."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import numba
import pyarrow as pa

from graphcf.serve.lists import Repeats
from graphcf.serve.live import Warm
from graphcf.serve.recommender import Recommender

Rows = list[dict[str, Any]]
Lists = Callable[[Recommender], pa.Table]
_Key = tuple[Warm, int, Repeats | None]
MOST_SMALL_ROWS = 100


async def rows_from(warm: Warm, lists: Lists, is_small: bool) -> Rows:
    """Work that would hold up other requests goes to a thread."""
    if warm.is_quick and is_small:
        return lists(warm.model).to_pylist()
    return (await asyncio.to_thread(lists, warm.model)).to_pylist()


class _Batch(NamedTuple):
    users: list[str | int]
    rows_by_user: Awaitable[dict[str, Rows]]


class Batches:
    """A batch takes users in until a core is free for it, so a lone request never waits."""

    def __init__(self) -> None:
        self._open: dict[_Key, _Batch] = {}
        self._cores = asyncio.Semaphore(numba.get_num_threads())

    async def rows(
        self, warm: Warm, user: str | int, k: int, repeats: Repeats | None = None
    ) -> Rows:
        name = warm.model.listed_as(user)  # A bad id fails here, and so fails alone.
        if (key := (warm, k, repeats)) not in self._open:
            self._open[key] = _Batch([], asyncio.create_task(self._answer(key)))
        batch = self._open[key]
        batch.users.append(user)
        return (await asyncio.shield(batch.rows_by_user))[name]

    async def _answer(self, key: _Key) -> dict[str, Rows]:
        async with self._cores:
            warm, k, repeats = key
            users = self._open.pop(key).users
            found = defaultdict(list)

            def lists(model: Recommender) -> pa.Table:
                return model.recommend(users, k, repeats=repeats)

            for row in await rows_from(warm, lists, len(users) * k <= MOST_SMALL_ROWS):
                found[row["user"]].append(row)
        return found
