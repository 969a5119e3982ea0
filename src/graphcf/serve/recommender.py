"""Raw ids in, ranked tables out."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.ids import Vocabulary, texts_of
from graphcf.data.read import read_names
from graphcf.data.reading import SettledReading
from graphcf.errors import UserError, suggest
from graphcf.kernels.ranking import Ranking, top_by_score
from graphcf.output import as_path, atomic, write_array, write_text
from graphcf.runs.folder import RunFolder
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.rows import one_each, rows_of
from graphcf.scoring.scorers import Queries, Scorer
from graphcf.scoring.store import SavedModel
from graphcf.scoring.visits import best_sellers
from graphcf.serve.history import History, read_history
from graphcf.serve.offers import offer_bias
lazy from graphcf.serve.audience import chances
lazy from graphcf.serve.later import evaluate_later

log = logging.getLogger(__name__)

Ids = str | int | Iterable[str | int]
_USERS_PER_TABLE = 1024
_SOURCES = pa.array(["model", "fold-in", "popular"])
_MODEL, _FOLD_IN, _POPULAR = range(3)


class _Ask(NamedTuple):
    """What one call asks of every list."""

    k: int
    bias: NDArray
    history: History | None
    candidates: History | None
    include_seen: bool
    explain: bool

    def ranked(
        self, scorer: Scorer, among: csr_array | None, queries: Queries, seen: csr_array
    ) -> Ranking:
        if among is None:
            return scorer.rank(queries, seen, self.k, self.bias)
        return scorer.rank_among(among, queries, seen, self.k, self.bias)


class Recommender:
    """A trained model with its ids and history. Get one from `graphcf.fit` or `graphcf.load`.

    Ids are text, and numbers stand for their digits. Results are `pyarrow.Table`s, which have
    `to_pandas()` and `to_pylist()`. `result` holds the run's `result.json`, if there is one.
    Any number of threads may share one: its calls change nothing but caches.
    """

    names_strangers = True  # A service must not put users' ids in its log.

    def __init__(self, saved: SavedModel, result: dict[str, Any] | None = None) -> None:
        self.saved, self.result = saved, result
        self.reading = asdict(saved.reading)  # how later files are read, as with its "encoding"
        self._trained_users, self._trained_items = saved.scorer.train.shape
        self._users = Vocabulary(saved.user_ids)
        self._items = Vocabulary(saved.item_ids[: self._trained_items])

    def save(self, folder: str | Path) -> None:
        """Write the model to a new folder, which `graphcf.load` opens."""
        self.saved.write(as_path("The folder to save in", folder))

    def recommend(self, users: Ids | None = None, k: int = 10, **options: Any) -> pa.Table:
        """Columns user, rank, item, score and source. `stream` has the options."""
        known = Recommender.stream.__kwdefaults__ or {}
        for name in options.keys() - set(known):
            hint = " For names, use display_names." if name == "names" else suggest(name, known)
            raise UserError(f"recommend has no argument '{name}'.{hint}")
        return pa.concat_tables(self.stream(users, k, **options))

    def stream(
        self,
        users: Ids | None = None,
        k: int = 10,
        *,
        history: Any = None,
        allow: Any = None,
        block: Any = None,
        candidates: Any = None,
        include_seen: bool = False,
        explain: bool = False,
    ) -> Iterator[pa.Table]:
        """Yield the lists of `users`, or of everyone, in tables of bounded size.

        `history` folds in new users and new purchases. It is a mapping from user to items, or
        anything that `graphcf.fit` reads, and so is `candidates`, among which each user's items
        are then ranked. Only items in `allow` and not in `block` are offered: each is an id, a
        collection of ids, a file or a frame. `explain` adds the column `because`.
        """
        new, only = (
            None
            if rows is None
            else read_history(rows, self._reading, self._users, self._items, kind)
            for rows, kind in ((history, "history"), (candidates, "candidate"))
        )
        ask = _Ask(self._length(k), self._bias(allow, block), new, only, include_seen, explain)
        if only and not only.seen.nnz:
            log.warning("There are no candidates that the model knows, so there are no lists.")
        new_users = list(new.users.ids) if new else []
        if users is not None:
            everyone = self._named(users, new_users)
        else:
            everyone = list(only.users.ids) if only else self.saved.user_ids + new_users
        names = list(dict.fromkeys(everyone))
        for first in range(0, max(len(names), 1), _USERS_PER_TABLE):
            yield self._lists(names[first : first + _USERS_PER_TABLE], ask)

    def similar(
        self, item: Ids | None = None, k: int = 10, *, allow: Any = None, block: Any = None
    ) -> pa.Table:
        """Columns rank, item and score. For a list of items, or for all, `query` comes first."""
        rows = np.arange(self._trained_items) if item is None else self._item_rows(item)
        alone, bias = one_each(rows, self._trained_items), self._bias(allow, block)
        items, scores = self.saved.scorer.similar(alone, self._length(k), bias)
        queries, places = found = (items >= 0).nonzero()
        columns = {
            "query": self._item_names.take(rows[queries]),
            "rank": places + 1,
            "item": self._item_names.take(items[found]),
            "score": scores[found],
        }
        is_one = item is not None and (isinstance(item, str) or not isinstance(item, Iterable))
        return pa.table(columns).drop_columns(["query"] * is_one)

    def audience(self, item: str | int, k: int = 100) -> pa.Table:
        """Columns rank, user and score, for the users who are likeliest to choose an item next."""
        (row,), barred = self._item_rows([item]), self._barred[: self._trained_users]
        scores = chances(self.saved.scorer, row, barred)
        have_it = csr_array(barred[:, [row]].T)
        users, scores = top_by_score(scores[None], have_it, self._length(k, self._trained_users))
        names = [self.saved.user_ids[user] for user in users[users >= 0]]
        ranks = np.arange(1, len(names) + 1)
        columns = {"rank": ranks, "user": pa.array(names, pa.string()), "score": scores[users >= 0]}
        return pa.table(columns)

    def evaluate(self, source: Any, ks: Sequence[int] = ()) -> dict[str, Any]:
        """Scores on rows that came after training, beside the baselines', also at more cutoffs."""
        return evaluate_later(self.saved, self._reading, self._barred, source, ks)

    def knows(self, item: str | int) -> bool:
        return bool(self._items.rows(texts_of([item]))[0] >= 0)

    def listed_as(self, user: str | int) -> str:
        """The id that a user's list comes under."""
        return self._users.names(texts_of([user]))[0]

    def warm_up(self) -> None:
        """Compile and cache now what the first requests would wait for."""
        user, item = self.saved.user_ids[0], self.saved.item_ids[0]
        self.recommend([user])
        self.recommend([user, ""], history={"": [item]}, block=[item], explain=True)
        self.recommend([""], history={"": []})
        self.recommend([user], candidates={user: [item]})
        self.similar(item)

    def export(self, folder: str | Path) -> None:
        """Write vectors whose inner products are the scores, and their ids in row order."""
        folder = as_path("The folder to export to", folder)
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
            with atomic(Path(folder, f"{name}.npy")) as draft:
                write_array(draft, vectors)
            write_text(Path(folder, f"{name}.json"), json.dumps(ids[: len(vectors)]))

    def display_names(self, source: Any) -> dict[str, str]:
        """From a table of ids and names, each item's commonest name."""
        rows = read_names(source, self.reading["encoding"])
        items = Vocabulary(self.saved.item_ids).names(item for item, _ in rows)
        counts = Counter(zip(items, (name for _, name in rows), strict=True))
        return dict(pair for pair, _ in reversed(counts.most_common()))

    def _named(self, users: Ids, new_users: list[str]) -> list[str]:
        """The users in their stored spellings, with a note of those of whom nothing is known."""
        names = self._users.names(texts_of(users))
        unknown = set(compress(names, self._users.rows(names) < 0)).difference(new_users)
        if unknown and self.names_strangers:
            note = "%d of the %d users are unknown, such as '%s'. They get best-sellers."
            log.warning(note, len(unknown), len(set(names)), min(unknown))
        return names

    def _lists(self, names: list[str], ask: _Ask) -> pa.Table:
        rows, added, new = self._users.rows(names), None, ask.history
        seen, trained = rows_of(self._barred, rows), np.where(rows < self._trained_users, rows, -1)
        if new is not None:
            new_rows = new.users.rows(names)
            added, seen = rows_of(new.wanted, new_rows), seen + rows_of(new.seen, new_rows)
            if self.saved.reading.rebuys:
                seen = seen > added
        if (rows != trained).any():
            # Users who were held out or filtered away entirely still have a history to fold in.
            stored = rows_of(self._wanted, np.where(trained < 0, rows, -1))
            added = stored if added is None else added + stored
        sources = np.where(trained >= 0, _MODEL, _POPULAR)
        if added is not None:
            added = added > rows_of(self.saved.scorer.train, trained)
            sources[np.diff(added.indptr) > 0] = _FOLD_IN
        if ask.include_seen:
            seen = csr_array(seen.shape, dtype=bool)
        queries, only = Queries(trained, added), ask.candidates
        among = only and rows_of(only.seen, only.users.rows(names))
        items, scores = ask.ranked(self.saved.scorer, among, queries, seen)
        if (cold := np.flatnonzero(sources == _POPULAR)).size:
            anyone, among = Queries(np.zeros_like(cold)), None if among is None else among[cold]
            items[cold], scores[cold] = ask.ranked(self._popular, among, anyone, seen[cold])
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
        if ask.explain:
            reasons = np.where(is_guess, -1, self._reasons(queries, items)[users, places])
            columns["because"] = self._item_names.take(pa.array(reasons, mask=reasons < 0))
        return pa.table(columns)

    def _length(self, k: int, most: int | None = None) -> int:
        if k < 1:
            raise UserError(f"k is {k}, but should be at least 1.")
        return min(k, most or self._trained_items)

    def _bias(self, allow: Any, block: Any) -> NDArray:
        return offer_bias(self._items, allow, block, self.reading["encoding"])

    def _item_rows(self, items: Ids) -> NDArray:
        rows = self._items.rows(texts := texts_of(items))
        for text in compress(texts, rows < 0):
            hint = suggest(text, self._items.ids[:50_000])
            raise UserError(f"The model was not trained on an item '{text}'.{hint}")
        return rows

    def _reasons(self, queries: Queries, lists: NDArray) -> NDArray:
        """For each listed item, the user's own that adds most to its score, or -1."""
        histories = self.saved.scorer.histories(queries)
        reasons = self.saved.scorer.strongest(histories, lists)
        users, places = (reasons >= 0).nonzero()
        if len(users):
            is_repeat = histories[users, lists[users, places]] > 0
            repeats = users[is_repeat], places[is_repeat]
            reasons[repeats] = lists[repeats]
        return reasons

    @property
    def _reading(self) -> SettledReading:
        return SettledReading.unchecked(self.reading)

    @cached_property
    def _barred(self) -> csr_array:
        """What each user is never offered. With re-buys, that is what they disliked or returned."""
        history = self.saved.history[:, : self._trained_items]
        return history > self._wanted if self.saved.reading.rebuys else history

    @cached_property
    def _wanted(self) -> csr_array:
        return self.saved.wanted[:, : self._trained_items]

    @cached_property
    def _item_names(self) -> pa.Array:
        return pa.array(self.saved.item_ids, pa.string())

    @cached_property
    def _popular(self) -> Scorer:
        return best_sellers(self.saved.scorer)


def load(run: str | Path) -> Recommender:
    """Open a run folder, or a model folder alone."""
    folder = RunFolder(as_path("The run to load", run))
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
