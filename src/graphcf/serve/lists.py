"""From a request and some users' ids to their table of lists."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.ids import Vocabulary
from graphcf.data.log import GOAL
from graphcf.kernels.ranking import Ranking
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.newcomers import WithNewItems
from graphcf.scoring.rows import rows_of, valued, with_width
from graphcf.scoring.scorers import Queries, Scorer
from graphcf.scoring.store import SavedModel
from graphcf.scoring.visits import best_sellers
from graphcf.serve.history import History
from graphcf.serve.offers import Offer, Offers

Repeats = Literal["never", "mixed", "only"]
SOURCES = pa.array(["model", "fold-in", "popular", "new"])
MODEL, FOLD_IN, POPULAR, NEW = range(4)


class Request(NamedTuple):
    """What one call asks of every list."""

    k: int
    offer: Offer
    history: History | None = None
    basket: History | None = None
    candidates: History | None = None
    repeats: Repeats = "never"
    include_seen: bool = False
    explain: bool = False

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


class Lists:
    def __init__(self, saved: SavedModel, users: Vocabulary, offers: Offers) -> None:
        self.saved, self._users, self._offers = saved, users, offers
        self._trained_users, self._trained_items = saved.scorer.train.shape
        self._width = len(offers.ids)

    def table(self, names: list[str], request: Request) -> pa.Table:
        queries, seen, among = self._queries(names, request)
        sources = np.where(queries.users >= 0, MODEL, POPULAR)
        for news in (each for each in (queries.added, queries.basket) if each is not None):
            sources[np.diff(news.indptr) > 0] = FOLD_IN
        items, scores = request.ranked(self.scorer, among, queries, seen)
        if (cold := np.flatnonzero(sources == POPULAR)).size:
            anyone, among = Queries(np.zeros_like(cold)), None if among is None else among[cold]
            items[cold], scores[cold] = request.ranked(self._popular, among, anyone, seen[cold])
        users, places = (items >= 0).nonzero()
        found = scores[users, places]
        # A model with vectors has a view of every item, whatever its score.
        is_guess = (found == 0) & (not isinstance(self.saved.scorer, DotScorer))
        listed = items[users, places]
        sources = np.where(
            listed >= self._trained_items, NEW, np.where(is_guess, POPULAR, sources[users])
        )
        columns = {
            "user": pa.array(names, pa.string()).take(users),
            "rank": places + 1,
            "item": self._offers.id_texts.take(listed),
            "score": found,
            "source": SOURCES.take(sources),
        }
        others = {}
        if request.explain:
            reasons = np.where(is_guess, -1, self._reasons(queries, items, request)[users, places])
            others["because"] = pa.array(reasons, mask=reasons < 0)
            columns["because"] = self._offers.id_texts.take(others["because"])
        return pa.table(columns | self._offers.name_columns(others, listed))

    def _queries(
        self, names: list[str], request: Request
    ) -> tuple[Queries, csr_array, csr_array | None]:
        """The users as the scorer takes them, what they may not get, and all that they may."""
        rows, scorer, only = self._users.rows(names), self.scorer, request.candidates
        trained, added, events = np.where(rows < self._trained_users, rows, -1), None, {}
        seen = rows_of(self.barred(request.repeats != "never"), rows)
        among = only and rows_of(only.seen, only.users.rows(names))
        if new := request.history:
            new_rows = new.users.rows(names)
            events = {kind: rows_of(cells, new_rows) for kind, cells in new.events.items()}
            added, seen = rows_of(new.wanted, new_rows), seen + rows_of(new.seen, new_rows)
            seen = seen if request.repeats == "never" else seen > events[GOAL].astype(bool)
        if request.repeats == "only":
            own = rows_of(self._wanted, rows)
            own = own + events[GOAL].astype(bool) if events else own
            among = own if among is None else own.multiply(among)
        if (rows != trained).any():
            # Users who were held out or filtered away entirely still have a history to fold in.
            stored = rows_of(self._wanted, np.where(trained < 0, rows, -1))
            added = stored if added is None else added + stored
            events |= {GOAL: events[GOAL] + stored} if events else {}
        seen = csr_array(seen.shape, dtype=bool) if request.include_seen else seen
        basket = request.basket and rows_of(request.basket.wanted, request.basket.users.rows(names))
        seen = seen if basket is None else seen + basket
        if basket is not None and not scorer.takes_baskets():
            added, basket, events = basket if added is None else added + basket, None, {}
        added = None if added is None else added > rows_of(scorer.train, trained)
        return (
            Queries(trained, added, None, events or None, basket, request.repeats != "never"),
            seen,
            among,
        )

    def _reasons(self, queries: Queries, lists: NDArray, request: Request) -> NDArray:
        """For each listed item, the user's own that adds most to its score, or -1."""
        histories = self.scorer.histories(queries)
        if (basket := queries.basket) is not None:  # Then the list is about the basket.
            histories = histories.multiply(np.diff(basket.indptr)[:, None] == 0).tocsr() + basket
        # A page must not name an item that the rules keep off it.
        histories = valued(histories, request.offer.may_name(histories.indices)) > 0
        reasons = self.scorer.strongest(histories, lists)
        users, places = (reasons >= 0).nonzero()
        if len(users):
            is_repeat = histories[users, lists[users, places]] > 0
            repeats = users[is_repeat], places[is_repeat]
            reasons[repeats] = lists[repeats]
        return reasons

    def barred(self, repeats: bool | None = None) -> csr_array:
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
    def scorer(self) -> Scorer:
        scorer = self.saved.scorer.served()
        content = self.saved.offering.content
        new = self.saved.offering.new
        return (
            scorer
            if content is None or new is None or not len(new)
            else WithNewItems.around(scorer, content, new)
        )

    @cached_property
    def _wanted(self) -> csr_array:
        return with_width(self.saved.wanted, self._width)

    @cached_property
    def _popular(self) -> Scorer:
        return best_sellers(self.saved.scorer)
