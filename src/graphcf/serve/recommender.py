"""Raw ids in, ranked tables out."""

import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.ids import Vocabulary, texts_of
from graphcf.data.pairs import incidence
from graphcf.data.read import read_ids, read_names
from graphcf.errors import UserError, suggest
from graphcf.kernels.ranking import top_by_score
from graphcf.output import atomic, write_text
from graphcf.runs.folder import RunFolder
from graphcf.scoring.scorers import DotScorer, Queries, Scorer, rows_of
from graphcf.scoring.store import SavedModel
from graphcf.serve.history import History, read_history

log = logging.getLogger(__name__)

Ids = str | int | Iterable[str | int]
_USERS_PER_TABLE = 1024
_FILE_NAME = re.compile(r"(?i).*\.(txt|csv|tsv|dat|jsonl?|parquet|xlsx|gz)")
_SOURCES = pa.array(["model", "fold-in", "popular"])
_MODEL, _FOLD_IN, _POPULAR = range(3)


class Recommender:
    """A trained model with its ids and history. Get one from `graphcf.fit` or `graphcf.load`.

    Ids are text, and numbers stand for their digits. Results are `pyarrow.Table`s, which have
    `to_pandas()` and `to_pylist()`. `result` holds the run's `result.json`, if there is one.
    """

    def __init__(self, saved: SavedModel, result: dict[str, Any] | None = None) -> None:
        self.saved, self.result = saved, result
        self.reading = dict(saved.columns)  # how later files are read, as with its "encoding"
        self._trained_users, self._trained_items = saved.scorer.train.shape
        self._users = Vocabulary(saved.user_ids)
        self._items = Vocabulary(saved.item_ids[: self._trained_items])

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
        allow: Any = None,
        block: Any = None,
        include_seen: bool = False,
    ) -> Iterator[pa.Table]:
        """Yield the lists of `users`, or of everyone, in tables of bounded size.

        `history` folds in new users and new purchases. It is a mapping from user to items, or
        anything that `graphcf.fit` reads. Only items in `allow` and not in `block` are offered:
        each is an id, a collection of ids, a file or a frame.
        """
        k, bias = self._length(k), self._bias(allow, block)
        new, new_users = None, []
        if history is not None:
            new = read_history(history, self.reading, self._users, self._items)
            new_users = list(new.users.ids)
        everyone = (
            self.saved.user_ids + new_users if users is None else self._named(users, new_users)
        )
        names = list(dict.fromkeys(everyone))
        for first in range(0, max(len(names), 1), _USERS_PER_TABLE):
            yield self._lists(names[first : first + _USERS_PER_TABLE], new, k, bias, include_seen)

    def similar(self, item: str | int, k: int = 10) -> pa.Table:
        """Columns rank, item and score, for the items closest to this one."""
        (index,) = self._items.rows(texts_of(item))
        if index < 0:
            hint = suggest(str(item), self.saved.item_ids[:50_000])
            raise UserError(f"The model was not trained on an item '{item}'.{hint}")
        itself = incidence(np.array([0]), np.array([index]), (1, self._trained_items))
        top = top_by_score(self.saved.scorer.similarities(index)[None], itself, self._length(k))
        found = top.items >= 0
        ranks, items = found.nonzero()[1] + 1, self._item_names.take(top.items[found])
        return pa.table({"rank": ranks, "item": items, "score": top.scores[found]})

    def export(self, folder: str | Path) -> None:
        """Write vectors whose inner products are the scores, and their ids in row order."""
        if (found := self.saved.scorer.vectors()) is None:
            raise UserError(
                f"{self.saved.name} scores from item-to-item weights and has no vectors to export. "
                "Use recommend, or train a model such as lightgcn."
            )
        if found.left_out:
            note = "These vectors leave out the blend's %s, so their lists differ from recommend's."
            log.warning(note, ", ".join(found.left_out))
        for name, vectors, ids in (
            ("users", found.users, self.saved.user_ids),
            ("items", found.items, self.saved.item_ids),
        ):
            with atomic(Path(folder, f"{name}.npy")) as draft, draft.open("wb") as stream:
                np.save(stream, vectors)
            write_text(Path(folder, f"{name}.json"), json.dumps(ids[: len(vectors)]))

    def display_names(self, source: Any) -> dict[str, str]:
        """From a table of ids and names, each item's commonest name."""
        rows = read_names(source, self.reading.get("encoding"))
        items = Vocabulary(self.saved.item_ids).names(item for item, _ in rows)
        counts = Counter(zip(items, (name for _, name in rows), strict=True))
        return dict(pair for pair, _ in reversed(counts.most_common()))

    def _named(self, users: Ids, new_users: list[str]) -> list[str]:
        """The users in their stored spellings, with a note of those of whom nothing is known."""
        names = self._users.names(texts_of(users))
        if unknown := set(compress(names, self._users.rows(names) < 0)).difference(new_users):
            note = "%d of the %d users are unknown, such as '%s'. They get best-sellers."
            log.warning(note, len(unknown), len(set(names)), min(unknown))
        return names

    def _lists(
        self, names: list[str], new: History | None, k: int, bias: NDArray, include_seen: bool
    ) -> pa.Table:
        rows, added = self._users.rows(names), None
        seen, trained = rows_of(self._barred, rows), np.where(rows < self._trained_users, rows, -1)
        if new is not None:
            new_rows = new.users.rows(names)
            added, seen = rows_of(new.wanted, new_rows), seen + rows_of(new.seen, new_rows)
            if self.reading.get("rebuys"):
                seen = seen > added
        if (rows != trained).any():
            # Users who were held out or filtered away entirely still have a history to fold in.
            stored = rows_of(self._wanted, np.where(trained < 0, rows, -1))
            added = stored if added is None else added + stored
        sources = np.where(trained >= 0, _MODEL, _POPULAR)
        if added is not None:
            added = added > rows_of(self.saved.scorer.train, trained)
            sources[np.diff(added.indptr) > 0] = _FOLD_IN
        if include_seen:
            seen = csr_array(seen.shape, dtype=bool)
        items, scores = self.saved.scorer.rank(Queries(trained, added), seen, k, bias)
        if (cold := np.flatnonzero(sources == _POPULAR)).size:
            anyone = Queries(np.zeros_like(cold))
            items[cold], scores[cold] = self._popular.rank(anyone, seen[cold], k, bias)
        users, places = (items >= 0).nonzero()
        found = scores[users, places]
        # A model with vectors has a view of every item, whatever its score.
        is_guess = (found == 0) & (not isinstance(self.saved.scorer, DotScorer))
        columns = {
            "user": pa.array(names, pa.string()).take(users),
            "rank": places + 1,
            "item": self._item_names.take(items[users, places]),
            "score": found,
            "source": _SOURCES.take(np.where(is_guess, _POPULAR, sources[users])),
        }
        return pa.table(columns)

    def _length(self, k: int) -> int:
        if k < 1:
            raise UserError(f"k is {k}, but should be at least 1.")
        return min(k, self._trained_items)

    def _bias(self, allow: Any, block: Any) -> NDArray:
        bias = np.full(self._trained_items, 0 if allow is None else -np.inf, np.float32)
        for kind, ids, value in (("allowed", allow, 0), ("blocked", block, -np.inf)):
            if ids is not None:
                items = self._items.rows(self._listed(ids))
                bias[self._items.all_rows(items[items >= 0])] = value
                if unknown := (items < 0).sum():
                    log.warning("The model does not know %d of the %s items.", unknown, kind)
        if allow is not None and not (bias == 0).any():
            raise UserError("No allowed item is known to the model and not blocked.")
        return bias

    def _listed(self, ids: Any) -> list[str]:
        """A text is a path if it is no known item, and names a file or looks as if it did."""
        is_path = isinstance(ids, os.PathLike)
        if isinstance(ids, str) and (os.path.lexists(ids) or _FILE_NAME.fullmatch(ids)):
            is_path = self._items.rows([ids])[0] < 0
        if is_path or hasattr(ids, "columns"):
            return read_ids(ids, self.reading.get("encoding"))
        return texts_of(ids)

    @cached_property
    def _barred(self) -> csr_array:
        """What each user is never offered. With re-buys, that is what they disliked or returned."""
        history = self.saved.history[:, : self._trained_items]
        return history > self._wanted if self.reading.get("rebuys") else history

    @cached_property
    def _wanted(self) -> csr_array:
        return self.saved.wanted[:, : self._trained_items]

    @cached_property
    def _item_names(self) -> pa.Array:
        return pa.array(self.saved.item_ids, pa.string())

    @cached_property
    def _popular(self) -> Scorer:
        return self.saved.scorer.best_sellers()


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
