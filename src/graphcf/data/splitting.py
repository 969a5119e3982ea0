"""Ways to put merged pairs into train, validation and test. Each returns every pair's part."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from graphcf.data.pairs import TEST, TRAIN, VALID, Pairs, incidence, present
from graphcf.errors import UserError


def per_user(
    pairs: Pairs, rng: Generator, valid: float, test: float, train: float | None
) -> NDArray:
    """Hold out random shares of each user's items, or all but a `train` share."""
    sizes = np.bincount(pairs.users)
    if train is None:
        tested, validated = (np.maximum(_floor(sizes * s), s > 0) for s in (test, valid))
    else:
        rest = sizes - np.clip(_floor(sizes * train + 0.5), 1, sizes)
        validated = _floor(rest * valid / (valid + test))
        tested = rest - validated
    shuffled = pairs.users.astype(np.int64) << 32 | rng.integers(2**32, size=len(pairs))
    return _hold_out_first(pairs, np.argsort(shuffled, kind="stable"), validated, tested)


def leave_last_out(pairs: Pairs, rng: Generator, valid: float, test: float) -> NDArray:
    """Test on each user's last new item and validate on the one before. Ties fall at random."""
    assert pairs.times is not None
    order = np.lexsort((rng.random(len(pairs)), -pairs.times, pairs.users))
    return _hold_out_first(pairs, order, int(valid > 0), int(test > 0))


def by_time(pairs: Pairs, valid: float, test: float) -> NDArray:
    """Cut all users at the same two moments. Equal times stay together."""
    assert pairs.times is not None
    cuts = np.quantile(pairs.times, [1 - valid - test, 1 - test], method="lower")
    return np.searchsorted(cuts, pairs.times).astype(np.int8)


def by_day(pairs: Pairs, cuts: tuple[int, ...]) -> NDArray:
    """Train up to the first of two days, and validate up to the second."""
    assert pairs.days is not None
    return (pairs.days > cuts[0]).astype(np.int8) + (pairs.days > cuts[1])


def returning_users(pairs: Pairs, parts: NDArray, part: int) -> int:
    """How many users have a row in this part, and one in an earlier part."""
    now, before = (
        present(pairs.users[x], len(pairs.user_ids)) for x in (parts == part, parts < part)
    )
    return int((now & before).sum())


def before_held_out(rows: Pairs, split: Pairs, each_user_apart: bool) -> Pairs:
    """The rows that are no later than their user's first held-out pair, or than anyone's."""
    assert rows.times is not None and split.times is not None
    until, is_held = np.full(len(split.user_ids), np.inf), split.parts != TRAIN
    np.minimum.at(until, split.users[is_held], split.times[is_held])
    return rows[rows.times <= (until[rows.users] if each_user_apart else until.min())]


def before_their_goal(hints: Pairs, goals: Pairs, split: Pairs) -> Pairs:
    """Without the events that came once their pair's held-out goal had."""
    if hints.times is None or goals.times is None:
        return hints
    held = goals[goals.are_in(split[split.parts != TRAIN])].merged()
    if not len(held) or held.times is None:
        return hints
    places = np.searchsorted(held.keys(), hints.keys()).clip(max=len(held) - 1)
    return hints[(held.keys()[places] != hints.keys()) | (hints.times < held.times[places])]


def inverse_popularity(pairs: Pairs, rng: Generator, valid: float, test: float) -> NDArray:
    """Hold out pairs in inverse proportion to their item's popularity."""
    popularity = np.bincount(pairs.items)[pairs.items]
    held = rng.permutation(_draw(pairs, rng, valid + test, popularity))
    parts = np.full(len(pairs), TRAIN, np.int8)
    parts[held] = TEST
    if valid:
        parts[held[: round(len(held) * valid / (valid + test))]] = VALID
    return parts


def carve(pairs: Pairs, rng: Generator, valid: float) -> NDArray:
    """Keep the given parts, and move a share of the training pairs to validation."""
    parts, train = pairs.parts.copy(), np.flatnonzero(pairs.parts == TRAIN)
    parts[train[_draw(pairs[train], rng, valid, 1)]] = VALID
    return parts


def plant_noise(pairs: Pairs, rng: Generator, share: float) -> tuple[Pairs, NDArray]:
    """Add random training pairs that were in no part. Also return which rows are new."""
    train = pairs[pairs.parts == TRAIN]
    users = np.unique(train.users)
    items = np.unique(train.items)
    count = round(share * len(train))
    taken = pairs.history[users][:, items].tocoo()
    taken = np.sort(taken.row.astype(np.int64) * len(items) + taken.col)
    free = len(users) * len(items) - len(taken)
    if count > free:
        raise UserError(f"data.noise asks for {count:,} new pairs, but only {free:,} are left.")
    # The n-th free cell is n plus the number of taken cells before it.
    cells = rng.choice(free, count, replace=False)
    cells += np.searchsorted(taken - np.arange(len(taken)), cells, side="right")
    # New pairs borrow their time and propensity from random real ones.
    donors = rng.choice(np.flatnonzero(pairs.parts == TRAIN), count)
    users, items = users[cells // len(items)], items[cells % len(items)]
    noisy = replace(
        pairs[np.concatenate([np.arange(len(pairs)), donors])],
        users=np.concatenate([pairs.users, users]),
        items=np.concatenate([pairs.items, items]),
        history=pairs.history + incidence(users, items, pairs.history.shape),
    )
    return noisy, np.arange(len(noisy)) >= len(pairs)


def _floor(values: NDArray) -> NDArray:
    # 0.29 * 100 is just under 29.
    return (values + 1e-9).astype(np.int64)


def _hold_out_first(
    pairs: Pairs, order: NDArray, validated: NDArray | int, tested: NDArray | int
) -> NDArray:
    """Give each user's first rows in `order` to test, the next to validation. One always trains."""
    sizes = np.bincount(pairs.users)
    tested = np.minimum(tested, np.maximum(sizes - 1, 0))
    validated = np.minimum(validated, np.maximum(sizes - 1 - tested, 0))
    lengths = np.stack([tested, validated, sizes - tested - validated], axis=1)
    parts = np.empty(len(pairs), np.int8)
    labels = np.tile(np.array([TEST, VALID, TRAIN], np.int8), len(sizes))
    parts[order] = np.repeat(labels, lengths.ravel())
    return parts


def _draw(pairs: Pairs, rng: Generator, share: float, reluctance: NDArray | int) -> NDArray:
    """Sample rows with weights 1 / reluctance, sparing one row of every user and item."""
    turn = rng.exponential(size=len(pairs)) * reluctance
    spared = np.zeros(len(pairs), bool)
    for nodes in (pairs.users, pairs.items):
        latest = np.zeros(nodes.max() + 1)
        np.maximum.at(latest, nodes, turn)
        spared |= turn == latest[nodes]
    open_rows = np.flatnonzero(~spared)
    return open_rows[np.argsort(turn[open_rows])[: round(share * len(pairs))]]
