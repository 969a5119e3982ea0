"""Raw ids in, ranked tables out."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.catalogue import Catalogue
from graphcf.data.ids import Vocabulary, texts_of
from graphcf.data.read import read_names
from graphcf.data.reading import SettledReading
from graphcf.errors import UserError, suggest
from graphcf.kernels.ranking import top_by_score
from graphcf.output import as_path
from graphcf.runs.folder import RunFolder
from graphcf.scoring.offering import catalogue_rows
from graphcf.scoring.rows import with_width
from graphcf.scoring.scorers import Queries, Scorer
from graphcf.scoring.store import SavedModel
from graphcf.serve.exporting import export_vectors
from graphcf.serve.history import read_history
from graphcf.serve.lists import MODEL, NEW, SOURCES, Lists, Repeats, Request
from graphcf.serve.offers import Offers
from graphcf.serve.similar import Similar
lazy from graphcf.serve.audience import chances
lazy from graphcf.serve.later import evaluate_later

log = logging.getLogger(__name__)

Ids = str | int | Iterable[str | int]
_USERS_PER_TABLE = 8192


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
        self._offers = Offers(saved)
        self._items, self._width = self._offers.items, len(self._offers.ids)
        self._lists = Lists(saved, self._users, self._offers)

    def with_items(self, source: Any) -> Recommender:
        """The same model on today's catalogue: with its new items, and without those it lacks."""
        saved, reading = self.saved, self._reading
        catalogue = Catalogue.read(source, reading.encoding, reading.exact_ids)
        offering = saved.offering.with_catalogue(catalogue, saved.item_ids, self._trained_items)
        if offering.content is None and (
            new := len(catalogue_rows(catalogue, saved.item_ids)) - len(saved.item_ids)
        ):
            log.warning("%s new items cannot be offered. Train with data.items=FILE.", f"{new:,}")
        other = Recommender(replace(saved, offering=offering), self.result)
        other.reading = self.reading
        return other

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
        basket: Any = None,
        repeats: Repeats | None = None,
        allow: Any = None,
        block: Any = None,
        where: Mapping[str, Any] | None = None,
        most_per: Mapping[str, int] | None = None,
        items: Any = None,
        candidates: Any = None,
        include_seen: bool = False,
        explain: bool = False,
    ) -> Iterator[pa.Table]:
        """Yield the lists of `users`, or of everyone, in tables of bounded size.

        `history` folds in new users and new events. `basket` is what each user has in hand now, and
        `candidates` are the items to rank for each. All three are a mapping from user to items, or
        anything that `graphcf.fit` reads. Only items in `allow` and not in `block` are offered:
        each is an id, a collection of ids, a file or a frame. `repeats` says whether a list holds
        items that the user has. `where` and `most_per` filter and cap by the columns of the
        catalogue, and `items` is today's. `explain` adds the column `because`.
        """
        self = self if items is None else self.with_items(items)
        if repeats not in (None, *get_args(Repeats)):
            raise UserError(f"repeats is {repeats!r}, but should be never, mixed or only.")
        repeats = repeats or ("mixed" if self.saved.reading.rebuys else "never")
        new, in_hand, only = (
            None
            if rows is None
            else read_history(rows, self._reading, self._users, self._items, kind)
            for rows, kind in ((history, "history"), (basket, "basket"), (candidates, "candidate"))
        )
        offer = self._offers.offer(allow, block, where, most_per, self.reading["encoding"])
        request = Request(
            self._length(k), offer, new, in_hand, only, repeats, include_seen, explain
        )
        if only and not only.seen.nnz:
            log.warning("There are no candidates that the model knows, so there are no lists.")
        new_users = [user for each in (new, in_hand) if each for user in each.users.ids]
        if users is not None:
            everyone = self._named(users, new_users)
        elif named := only or in_hand:
            everyone = list(named.users.ids)
        else:
            everyone = self.saved.user_ids + new_users
        names = list(dict.fromkeys(everyone))
        for first in range(0, max(len(names), 1), _USERS_PER_TABLE):
            yield self._lists.table(names[first : first + _USERS_PER_TABLE], request)

    def similar(
        self,
        item: Ids | None = None,
        k: int = 10,
        *,
        allow: Any = None,
        block: Any = None,
        where: Mapping[str, Any] | None = None,
        most_per: Mapping[str, int] | None = None,
        items: Any = None,
    ) -> pa.Table:
        """Columns rank, item and score. For a list of items, or for all, `query` comes first."""
        self = self if items is None else self.with_items(items)
        rows = self._offers.listed_rows() if item is None else self._item_rows(item)
        offer = self._offers.offer(allow, block, where, most_per, self.reading["encoding"])
        best, scores = self._similar.ranked(rows, self._length(k), offer)
        queries, places = found = (best >= 0).nonzero()
        columns = {
            "query": self._offers.id_texts.take(rows[queries]),
            "rank": places + 1,
            "item": self._offers.id_texts.take(best[found]),
            "score": scores[found],
        }
        if self.saved.offering.new is not None:
            columns["source"] = SOURCES.take(
                np.where(best[found] < self._trained_items, MODEL, NEW)
            )
        columns |= self._offers.name_columns(
            {"query": rows[queries]} if not _is_one(item) else {}, best[found]
        )
        return pa.table(columns).drop_columns(["query"] * _is_one(item))

    def audience(self, item: str | int, k: int = 100) -> pa.Table:
        """Columns rank, user and score, for the users who are likeliest to choose an item next."""
        (row,), barred = self._item_rows([item]), self._lists.barred()[: self._trained_users]
        if row < self._trained_items:
            scores = chances(self.saved.scorer, row, with_width(barred, self._trained_items))
        else:
            scorer: Any = self._lists.scorer
            scores = (
                scorer.profiles(Queries(np.arange(self._trained_users)))
                @ scorer.new[row - self._trained_items]
            )
        have_it = csr_array(barred[:, [row]].T)
        users, scores = top_by_score(scores[None], have_it, self._length(k, self._trained_users))
        names = [self.saved.user_ids[user] for user in users[users >= 0]]
        ranks = np.arange(1, len(names) + 1)
        columns = {"rank": ranks, "user": pa.array(names, pa.string()), "score": scores[users >= 0]}
        return pa.table(columns)

    def evaluate(self, source: Any, ks: Sequence[int] = ()) -> dict[str, Any]:
        """Scores on rows that came after training, beside the baselines', also at more cutoffs."""
        request = Request(1, self._offers.offer())

        def lists(scorer: Scorer | None, queries: Queries, k: int) -> NDArray:
            seen = self._lists.barred()[queries.users]
            return (
                request._replace(k=k)
                .ranked(scorer or self._lists.scorer, None, queries, seen)
                .items
            )

        item_ids = max(self.saved.item_ids, self._offers.ids, key=len)
        return evaluate_later(self.saved, self._reading, item_ids, lists, source, ks)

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
        self.recommend([user, ""], basket={user: [item], "": [item]}, repeats="mixed")
        self.recommend([user], candidates={user: [item]})
        self.similar(item)

    def export(self, folder: str | Path) -> None:
        """Write vectors whose inner products are the scores, and their ids in row order."""
        export_vectors(self.saved, as_path("The folder to export to", folder))

    def display_names(self, source: Any = None) -> dict[str, str]:
        """Each item's name in the catalogue, or its commonest in a table of ids and names."""
        if source is None:
            names = self._offers.names
            return (
                {} if names is None else dict(zip(self._offers.ids, names.to_pylist(), strict=True))
            )
        rows = read_names(source, self.reading["encoding"])
        items = self._items.names(item for item, _ in rows)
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

    def _length(self, k: int, most: int | None = None) -> int:
        if k < 1:
            raise UserError(f"k is {k}, but should be at least 1.")
        return min(k, most or self._width)

    def _item_rows(self, items: Ids) -> NDArray:
        rows = self._items.rows(texts := texts_of(items))
        for text in compress(texts, rows < 0):
            hint = suggest(text, self._items.ids[:50_000])
            raise UserError(f"The model was not trained on an item '{text}'.{hint}")
        return rows

    @property
    def _reading(self) -> SettledReading:
        return SettledReading.unchecked(self.reading)

    @cached_property
    def _similar(self) -> Similar:
        return Similar(self._lists.scorer, self.saved.scorer)


def _is_one(item: Ids | None) -> bool:
    return item is not None and (isinstance(item, str) or not isinstance(item, Iterable))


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
