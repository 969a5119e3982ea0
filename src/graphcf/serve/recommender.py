"""Raw ids in, ranked tables out."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.pairs import incidence
from graphcf.errors import UserError, suggest
from graphcf.kernels.ranking import top_by_score
from graphcf.output import atomic, write_text
from graphcf.runs.folder import RunFolder
from graphcf.scoring.scorers import DotScorer, Queries, most_popular, rows_of
from graphcf.scoring.store import SavedModel

log = logging.getLogger(__name__)

Ids = str | int | Iterable[str | int]
_USERS_PER_TABLE = 1024
_SOURCES = pa.array(["model", "fold-in", "popular"])
_MODEL, _FOLD_IN, _POPULAR = range(3)


class Recommender:
    """A trained model with its ids and history. Get one from `graphcf.fit` or `graphcf.load`.

    Ids are text, and numbers stand for their digits. Results are `pyarrow.Table`s, which have
    `to_pandas()` and `to_pylist()`. `result` holds the run's `result.json`, if there is one.
    """

    def __init__(self, saved: SavedModel, result: dict[str, Any] | None = None) -> None:
        self.saved, self.result = saved, result
        self._trained_users, self._trained_items = saved.scorer.train.shape

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, which `graphcf.load` opens."""
        self.saved.write(Path(folder))

    def recommend(self, users: Ids | None = None, k: int = 10, **options: Any) -> pa.Table:
        """Columns user, rank, item, score and source. `stream` has the options."""
        return pa.concat_tables(self.stream(users, k, **options))

    def stream(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        history: Any = None,
        allow: Ids | None = None,
        block: Ids | None = None,
        include_seen: bool = False,
    ) -> Iterator[pa.Table]:
        """Yield the lists of `users`, or of everyone, in tables of bounded size.

        `history` folds in new users and new purchases. It is a mapping from user to items, or
        anything that `graphcf.fit` reads. Only items in `allow` and not in `block` are offered.
        """
        k, bias = self._length(k), self._bias(allow, block)
        new_users, new_items = self._read_history(history)
        everyone = [*self.saved.user_ids, *new_users] if users is None else _texts(users)
        names = list(dict.fromkeys(everyone))
        for first in range(0, max(len(names), 1), _USERS_PER_TABLE):
            some = names[first : first + _USERS_PER_TABLE]
            added = rows_of(new_items, _look_up(some, new_users)) if new_users else None
            yield self._lists(some, added, k, bias, include_seen)

    def similar(self, item: str | int, k: int = 10) -> pa.Table:
        """Columns rank, item and score, for the items closest to this one."""
        index = self._item_rows.get(str(item))
        if index is None:
            hint = suggest(str(item), self.saved.item_ids[:50_000])
            raise UserError(f"The model was not trained on an item '{item}'.{hint}")
        itself = incidence(np.array([0]), np.array([index]), (1, self._trained_items))
        top = top_by_score(self.saved.scorer.similarities(index)[None], itself, self._length(k))
        found = top.items >= 0
        ranks, items = found.nonzero()[1] + 1, self._item_names.take(top.items[found])
        return pa.table({"rank": ranks, "item": items, "score": top.scores[found]})

    def export(self, folder: str | Path) -> None:
        """Write vectors whose inner products are the scores, and their ids in row order."""
        scorer = self.saved.scorer
        if not isinstance(scorer, DotScorer):
            raise UserError(
                f"{self.saved.name} scores from item-to-item weights and has no vectors to export. "
                "Use recommend, or train a model such as lightgcn."
            )
        for name, vectors, ids in (
            ("users", scorer.users, self.saved.user_ids),
            ("items", scorer.items, self.saved.item_ids),
        ):
            with atomic(Path(folder, f"{name}.npy")) as draft, draft.open("wb") as stream:
                np.save(stream, vectors)
            write_text(Path(folder, f"{name}.json"), json.dumps(ids[: len(vectors)]))

    def _lists(
        self, names: list[str], added: csr_array | None, k: int, bias: NDArray, include_seen: bool
    ) -> pa.Table:
        rows = _look_up(names, self._user_rows)
        seen, trained = rows_of(self._history, rows), np.where(rows < self._trained_users, rows, -1)
        if (rows != trained).any():
            # Users who were held out or filtered away entirely still have a history to fold in.
            stored = rows_of(self._history, np.where(trained < 0, rows, -1))
            added = stored if added is None else added + stored
        sources = np.where(trained >= 0, _MODEL, _POPULAR)
        if added is not None:
            seen, added = seen + added, added > rows_of(self.saved.scorer.train, trained)
            sources[np.diff(added.indptr) > 0] = _FOLD_IN
        if include_seen:
            seen = csr_array(seen.shape, dtype=bool)
        items, scores = self.saved.scorer.rank(Queries(trained, added), seen, k, bias)
        if (cold := np.flatnonzero(sources == _POPULAR)).size:
            anyone = Queries(np.zeros_like(cold))
            items[cold], scores[cold] = self._popular.rank(anyone, seen[cold], k, bias)
        users, places = (items >= 0).nonzero()
        columns = {
            "user": pa.array(names, pa.string()).take(users),
            "rank": places + 1,
            "item": self._item_names.take(items[users, places]),
            "score": scores[users, places],
            "source": _SOURCES.take(sources[users]),
        }
        return pa.table(columns)

    def _length(self, k: int) -> int:
        if k < 1:
            raise UserError(f"k is {k}, but should be at least 1.")
        return min(k, self._trained_items)

    def _bias(self, allow: Ids | None, block: Ids | None) -> NDArray:
        bias = np.full(self._trained_items, 0 if allow is None else -np.inf, np.float32)
        for kind, ids, value in (("allowed", allow, 0), ("blocked", block, -np.inf)):
            if ids is not None:
                items = _look_up(_texts(ids), self._item_rows)
                bias[items[items >= 0]] = value
                if unknown := (items < 0).sum():
                    log.warning("The model does not know %d of the %s items.", unknown, kind)
        if allow is not None and not (bias == 0).any():
            raise UserError("No allowed item is known to the model and not blocked.")
        return bias

    def _read_history(self, history: Any) -> tuple[dict[str, int], csr_array]:
        if history is None:
            return {}, self._history
        if isinstance(history, Mapping):
            baskets = [_texts(items) for items in history.values()]
            names, sizes = _texts(history), [len(basket) for basket in baskets]
            users = np.repeat(np.arange(len(names)), sizes)
            items = _look_up([item for basket in baskets for item in basket], self._item_rows)
        else:
            from graphcf.data.read import read_log

            try:
                rows = read_log(history, allow_empty=True, **self.saved.columns)
            except UserError:
                # The columns named for training may have their usual names here.
                rows = read_log(history, allow_empty=True)
            for dropped in rows.dropped:
                log.warning(
                    "Dropped %d history rows: %s (%s).", dropped.rows, dropped.reason, dropped.first
                )
            names, users = rows.user_ids, rows.users
            items = _look_up(rows.item_ids, self._item_rows)[rows.items]
        known = items >= 0
        if not known.all():
            log.warning("Skipped %d history rows with items new to the model.", (~known).sum())
        added = incidence(users[known], items[known], (len(names), self._trained_items))
        return _numbered(names), added

    @cached_property
    def _history(self) -> csr_array:
        return self.saved.history[:, : self._trained_items]

    @cached_property
    def _user_rows(self) -> dict[str, int]:
        return _numbered(self.saved.user_ids)

    @cached_property
    def _item_rows(self) -> dict[str, int]:
        return _numbered(self.saved.item_ids[: self._trained_items])

    @cached_property
    def _item_names(self) -> pa.Array:
        return pa.array(self.saved.item_ids, pa.string())

    @cached_property
    def _popular(self) -> DotScorer:
        return most_popular(self.saved.scorer.train)


def load(run: str | Path) -> Recommender:
    """Open a run folder, or a model folder alone."""
    folder = RunFolder(Path(run))
    if SavedModel.is_in(folder.path):
        return Recommender(SavedModel.read(folder.path))
    if not folder.model.is_dir():
        resume = f"Finish it: graphcf train resume={run}"
        remedy = resume if folder.is_started else "Give a run folder."
        raise UserError(f"{run} holds no saved model. {remedy}")
    result = None
    with suppress(UserError):  # The lists do not depend on it.
        result = folder.result()
    return Recommender(SavedModel.read(folder.model), result)


def _texts(ids: Any) -> list[str]:
    return [str(each) for each in ([ids] if np.isscalar(ids) else ids)]


def _numbered(names: list[str]) -> dict[str, int]:
    return {name: row for row, name in enumerate(names)}


def _look_up(names: list[str], rows: dict[str, int]) -> NDArray:
    return np.array([rows.get(name, -1) for name in names], np.int64)
