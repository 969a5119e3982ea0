"""Raw ids in, ranked tables out."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.catalogue import Catalogue
from graphcf.data.ids import Vocabulary, texts_of
from graphcf.data.log import GOAL
from graphcf.data.read import read_names
from graphcf.data.reading import SettledReading
from graphcf.errors import UserError, suggest
from graphcf.kernels.ranking import Ranking, top_by_score
from graphcf.output import as_path, atomic, write_array, write_text
from graphcf.runs.folder import RunFolder
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.newcomers import WithNewItems
from graphcf.scoring.offering import catalogue_rows
from graphcf.scoring.rows import rows_of, valued, with_width
from graphcf.scoring.scorers import Queries, Scorer
from graphcf.scoring.store import SavedModel
from graphcf.scoring.visits import best_sellers
from graphcf.serve.history import History, read_history
from graphcf.serve.offers import Offer, Offers
from graphcf.serve.similar import Similar
lazy from graphcf.serve.audience import chances
lazy from graphcf.serve.later import evaluate_later

log = logging.getLogger(__name__)

Ids = str | int | Iterable[str | int]
Repeats = Literal["never", "mixed", "only"]
_USERS_PER_TABLE = 8192
_SOURCES = pa.array(["model", "fold-in", "popular", "new"])
_MODEL, _FOLD_IN, _POPULAR, _NEW = range(4)


class _Ask(NamedTuple):
    """What one call asks of every list."""

    k: int
    offer: Offer
    history: History | None
    basket: History | None
    candidates: History | None
    repeats: Repeats
    include_seen: bool
    explain: bool

    def ranked(
        self, scorer: Scorer, among: csr_array | None, queries: Queries, seen: csr_array
    ) -> Ranking:
        width, bias = scorer.train.shape[1], self.offer.bias

        def rank(rows: NDArray | None, seen: csr_array, k: int) -> Ranking:
            some = queries if rows is None else queries.block(rows)
            seen, own_bias = with_width(seen, width), None if bias is None else bias[:width]
            if among is None:
                return scorer.rank(some, seen, k, own_bias)
            only = with_width(among if rows is None else among[rows], width)
            return scorer.rank_among(only, some, seen, k, own_bias)

        return self.offer.ranked(rank, seen, self.k)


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
        ask = _Ask(self._length(k), offer, new, in_hand, only, repeats, include_seen, explain)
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
            yield self._lists(names[first : first + _USERS_PER_TABLE], ask)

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
            "query": self._item_names.take(rows[queries]),
            "rank": places + 1,
            "item": self._item_names.take(best[found]),
            "score": scores[found],
        }
        if self.saved.offering.new is not None:
            columns["source"] = _SOURCES.take(
                np.where(best[found] < self._trained_items, _MODEL, _NEW)
            )
        columns |= self._names({"query": rows[queries]} if not _is_one(item) else {}, best[found])
        return pa.table(columns).drop_columns(["query"] * _is_one(item))

    def audience(self, item: str | int, k: int = 100) -> pa.Table:
        """Columns rank, user and score, for the users who are likeliest to choose an item next."""
        (row,), barred = self._item_rows([item]), self._barred()[: self._trained_users]
        if row < self._trained_items:
            scores = chances(self.saved.scorer, row, with_width(barred, self._trained_items))
        else:
            scorer: Any = self._scorer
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
        ask = _Ask(1, self._offers.offer(), None, None, None, "never", False, False)

        def lists(scorer: Scorer | None, queries: Queries, k: int) -> NDArray:
            seen = self._barred()[queries.users]
            return ask._replace(k=k).ranked(scorer or self._scorer, None, queries, seen).items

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

    def _queries(self, names: list[str], ask: _Ask) -> tuple[Queries, csr_array, csr_array | None]:
        """The users as the scorer takes them, what they may not get, and all that they may."""
        rows, scorer, only = self._users.rows(names), self._scorer, ask.candidates
        trained, added, events = np.where(rows < self._trained_users, rows, -1), None, {}
        seen = rows_of(self._barred(ask.repeats != "never"), rows)
        among = only and rows_of(only.seen, only.users.rows(names))
        if new := ask.history:
            new_rows = new.users.rows(names)
            events = {kind: rows_of(cells, new_rows) for kind, cells in new.events.items()}
            added, seen = rows_of(new.wanted, new_rows), seen + rows_of(new.seen, new_rows)
            seen = seen if ask.repeats == "never" else seen > events[GOAL].astype(bool)
        if ask.repeats == "only":
            own = rows_of(self._wanted, rows)
            own = own + events[GOAL].astype(bool) if events else own
            among = own if among is None else own.multiply(among)
        if (rows != trained).any():
            # Users who were held out or filtered away entirely still have a history to fold in.
            stored = rows_of(self._wanted, np.where(trained < 0, rows, -1))
            added = stored if added is None else added + stored
            events |= {GOAL: events[GOAL] + stored} if events else {}
        seen = csr_array(seen.shape, dtype=bool) if ask.include_seen else seen
        basket = ask.basket and rows_of(ask.basket.wanted, ask.basket.users.rows(names))
        seen = seen if basket is None else seen + basket
        if basket is not None and not scorer.takes_baskets():
            added, basket, events = basket if added is None else added + basket, None, {}
        added = None if added is None else added > rows_of(scorer.train, trained)
        return (
            Queries(trained, added, None, events or None, basket, ask.repeats != "never"),
            seen,
            among,
        )

    def _lists(self, names: list[str], ask: _Ask) -> pa.Table:
        queries, seen, among = self._queries(names, ask)
        sources = np.where(queries.users >= 0, _MODEL, _POPULAR)
        for news in (each for each in (queries.added, queries.basket) if each is not None):
            sources[np.diff(news.indptr) > 0] = _FOLD_IN
        items, scores = ask.ranked(self._scorer, among, queries, seen)
        if (cold := np.flatnonzero(sources == _POPULAR)).size:
            anyone, among = Queries(np.zeros_like(cold)), None if among is None else among[cold]
            items[cold], scores[cold] = ask.ranked(self._popular, among, anyone, seen[cold])
        users, places = (items >= 0).nonzero()
        found = scores[users, places]
        # A model with vectors has a view of every item, whatever its score.
        is_guess = (found == 0) & (not isinstance(self.saved.scorer, DotScorer))
        listed = items[users, places]
        sources = np.where(
            listed >= self._trained_items, _NEW, np.where(is_guess, _POPULAR, sources[users])
        )
        columns = {
            "user": pa.array(names, pa.string()).take(users),
            "rank": places + 1,
            "item": self._item_names.take(listed),
            "score": found,
            "source": _SOURCES.take(sources),
        }
        others = {}
        if ask.explain:
            reasons = np.where(is_guess, -1, self._reasons(queries, items, ask)[users, places])
            others["because"] = pa.array(reasons, mask=reasons < 0)
            columns["because"] = self._item_names.take(others["because"])
        return pa.table(columns | self._names(others, listed))

    def _names(self, others: dict[str, Any], items: NDArray) -> dict[str, pa.Array]:
        """Columns of names from the catalogue, if it has any."""
        if (names := self._offers.names) is None:
            return {}
        return {f"{key}_name": names.take(rows) for key, rows in others.items()} | {
            "name": names.take(items)
        }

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

    def _reasons(self, queries: Queries, lists: NDArray, ask: _Ask) -> NDArray:
        """For each listed item, the user's own that adds most to its score, or -1."""
        histories = self._scorer.histories(queries)
        if (basket := queries.basket) is not None:  # Then the list is about the basket.
            histories = histories.multiply(np.diff(basket.indptr)[:, None] == 0).tocsr() + basket
        # A page must not name an item that the rules keep off it.
        histories = valued(histories, ask.offer.may_name(histories.indices)) > 0
        reasons = self._scorer.strongest(histories, lists)
        users, places = (reasons >= 0).nonzero()
        if len(users):
            is_repeat = histories[users, lists[users, places]] > 0
            repeats = users[is_repeat], places[is_repeat]
            reasons[repeats] = lists[repeats]
        return reasons

    @property
    def _reading(self) -> SettledReading:
        return SettledReading.unchecked(self.reading)

    def _barred(self, repeats: bool | None = None) -> csr_array:
        """What each user is not offered. With repeats, that is what they disliked or returned."""
        repeats = self.saved.reading.rebuys if repeats is None else repeats
        return self._unwanted if repeats else self._history

    @cached_property
    def _history(self) -> csr_array:
        return with_width(self.saved.history, self._width)

    @cached_property
    def _unwanted(self) -> csr_array:
        return self._history > self._wanted

    @cached_property
    def _scorer(self) -> Scorer:
        scorer = self.saved.scorer.served()
        content = self.saved.offering.content
        new = self.saved.offering.new
        return (
            scorer
            if content is None or new is None or not len(new)
            else WithNewItems.around(scorer, content, new)
        )

    @cached_property
    def _similar(self) -> Similar:
        return Similar(self._scorer, self.saved.scorer)

    @cached_property
    def _wanted(self) -> csr_array:
        return with_width(self.saved.wanted, self._width)

    @cached_property
    def _item_names(self) -> pa.Array:
        return pa.array(self._offers.ids, pa.string())

    @cached_property
    def _popular(self) -> Scorer:
        return best_sellers(self.saved.scorer)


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
