"""Requests for users' lists that come in together share one call, which costs little more."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import numba
import pyarrow as pa

from graphcf.serve.live import Warm
from graphcf.serve.recommender import Recommender

Rows = list[dict[str, Any]]
Lists = Callable[[Recommender], pa.Table]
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
        self._open: dict[tuple[Warm, int], _Batch] = {}
        self._cores = asyncio.Semaphore(numba.get_num_threads())

    async def rows(self, warm: Warm, user: str | int, k: int) -> Rows:
        name = warm.model.listed_as(user)  # A bad id fails here, and so fails alone.
        if (warm, k) not in self._open:
            self._open[warm, k] = _Batch([], asyncio.create_task(self._answer(warm, k)))
        batch = self._open[warm, k]
        batch.users.append(user)
        return (await asyncio.shield(batch.rows_by_user))[name]

    async def _answer(self, warm: Warm, k: int) -> dict[str, Rows]:
        async with self._cores:
            users, found = self._open.pop((warm, k)).users, defaultdict(list)
            is_small = len(users) * k <= MOST_SMALL_ROWS
            for row in await rows_from(warm, lambda model: model.recommend(users, k), is_small):
                found[row["user"]].append(row)
        return found
