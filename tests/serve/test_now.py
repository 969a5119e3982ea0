"""Order, baskets, kinds of event, repeats and pace."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli, read_csv, seasonal_log, write_csv

import graphcf
from graphcf import UserError
from graphcf.data.events import usual_role
from graphcf.evaluation.holdout import Holdout
from graphcf.training import DataModule

QUICK = {"trainer.max_epochs": 2, "data.steps_per_epoch": 5, "model.encoder.width": 16}
QUICK |= {"members.most_spans": 1}


def items(table):
    return table["item"].to_pylist()


def dated(rows, *more):
    log = pd.DataFrame(rows, columns=["user", "item", "date", *more])
    return log.assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(log.date, "D"))


def test_an_ordered_log_predicts_the_next_item_and_tests_with_the_one_before():
    rows = [(f"u{u}", f"i{(7 * u + step) % 60}") for u in range(300) for step in range(6)]
    log = pd.DataFrame(rows, columns=["user", "item"])
    model = graphcf.fit(log, settings=QUICK | {"data.ordered": True})
    assert (
        model.result["split"]["kind"] == "leave_last_out" and model.result["test"]["mrr@10"] > 0.9
    )
    assert items(model.recommend("u0", 1)) == ["i6"]
    for history, following in ((["i9", "i30"], "i31"), (["i30", "i9"], "i10")):
        assert items(model.recommend("new", 1, history={"new": history})) == [following]
    fold = DataModule(path=log, ordered=True).fold
    assert (Holdout(fold, "test").queries.added != fold.valid).nnz == 0
    assert Holdout(fold, "valid").queries.added is None


@pytest.fixture(scope="module")
def kits(tmp_path_factory):
    """An order holds one kit of four items, and each user buys one staple again and again."""
    rng, rows = np.random.default_rng(0), []
    for user in range(200):
        for day in rng.integers(120, size=5).tolist():
            kit = rng.integers(20)
            rows += [(f"u{user}", f"k{kit}-{n}", day, f"o{len(rows)}") for n in range(4)]
            rows.append((f"u{user}", f"staple{user % 10}", day, rows[-1][3]))
    rows += [(None, item, day, f"g{day}") for day in range(120) for item in ("k0-0", "k9-3")]
    out = tmp_path_factory.mktemp("kits") / "run"
    graphcf.fit(dated(rows, "order_id"), settings=QUICK, out=out)
    return out


@pytest.mark.parametrize("user", ["u1", "stranger"])
@pytest.mark.parametrize("repeats", ["never", "mixed"])
def test_a_basket_is_completed_and_never_offered_back(kits, user, repeats):
    model = graphcf.load(kits)
    own = set(items(model.recommend("u1", 99, repeats="only")))
    kit = next(n for n in range(1, 9) if f"k{n}-0" not in own)
    basket = [f"k{kit}-0", f"k{kit}-1"]
    found = model.recommend(user, 99, basket={user: basket}, repeats=repeats, explain=True)
    assert {f"k{kit}-2", f"k{kit}-3"} <= set(items(found)[:3]) and not {*basket} & {*items(found)}
    assert found["because"][0].as_py() in basket


def test_guests_orders_count_as_baskets_and_a_file_of_baskets_names_the_users(kits):
    write_csv("now.csv", [("visitor", "k0-0")])
    cli("recommend", kits, "--basket", "now.csv", "--k", 4, "--out", "lists.csv")
    assert {(row["user"], row["item"]) for row in read_csv("lists.csv")} == {
        ("visitor", item) for item in ("k0-1", "k0-2", "k0-3", "k9-3")
    }


def test_one_model_serves_new_items_and_repeats(kits):
    model = graphcf.load(kits)
    never, mixed, only = (
        items(model.recommend("u3", 99, repeats=r)) for r in ("never", "mixed", "only")
    )
    assert never == items(model.recommend("u3", 99)) and mixed[0] == only[0] == "staple3"
    assert not {*never} & {*only} and {*mixed} == {*never, *only}
    assert not len(model.recommend("stranger", repeats="only"))
    with pytest.raises(UserError, match="never, mixed or only"):
        model.recommend(repeats="always")


def shop_events():
    """Users cart three random items and buy two. They take a fourth out of the cart again."""
    rng, rows = np.random.default_rng(0), []
    for user in range(300):
        a, b, c, d, e = (f"i{n}" for n in rng.permutation(80)[:5])
        events = [(x, "Add to cart") for x in (a, b, c, d)] + [(a, "purchase"), (b, "purchase")]
        events += [(d, "remove_from_cart"), (e, "purchase"), (e, "refund"), (e, "ping")]
        rows += [(f"u{user}", *event) for event in events]
    return pd.DataFrame(rows, columns=["user", "item", "event_type"])


def test_carts_inform_and_hide_nothing_and_the_account_says_how_each_kind_was_taken(caplog):
    model = graphcf.fit(log := shop_events(), settings=QUICK)
    assert model.result["data"]["test"] == 300 and model.result["test"]["recall@10"] > 0.95
    a, b, c, d, *_, e = log.item[:10]
    found = items(model.recommend("u0", 80))
    assert found[0] == c and d in found and not {a, b, e} & {*found}
    for line in ("1,200 'add to cart' events: a sign of interest", "300 'refund' events: a return"):
        assert line in caplog.text
    assert "What do the events 'ping' mean?" in caplog.text
    today = log[:2].assign(user="new", event_type=["add to cart", "purchase"])
    found = items(model.recommend("new", 80, history=today))
    assert found[0] == a and b not in found


def test_the_goal_and_a_kinds_role_can_be_named():
    log = shop_events()
    assert (
        len(DataModule(path=log, goal="add to cart", kinds={"refund": "ignored"}).folds.pairs)
        == 1200
    )
    assert len(DataModule(path=log[log.event_type == "Add to cart"]).folds.pairs) == 1200
    assert DataModule(path=log, kinds={"ping": "interest"}).folds.saving.train.nnz == 1500
    with pytest.raises(UserError, match="No event is of the kind 'purchse'. Did you mean"):
        _ = DataModule(path=log, goal="purchse").folds


@pytest.mark.parametrize("split", [None, "random", "leave_last_out", "time"])
def test_an_event_after_a_held_out_purchase_does_not_give_it_away(split):
    bought = {(user, item): day for user, item, day in seasonal_log()}
    rows = [
        (*pair, day + later, kind)
        for pair, day in bought.items()
        for later, kind in ((0, "buy"), (0.5, "view"))
    ]
    fold = DataModule(path=dated(rows, "event"), split=split).folds.testing
    assert fold.test.nnz and not fold.train.multiply(fold.test[:, : fold.train.shape[1]]).nnz


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("goal", "buy|purchase|transaction|order_completed|booking"),
        ("interest", "pv|view_item|addtocart|add_to_wishlist|fav|begin_checkout|bookmark|like"),
        ("removal", "remove_from_cart|unlike|wishlist remove"),
        ("refund", "refund|order cancelled|return|dislike"),
        ("ignored", "impression|search"),
        (None, "4|ping|"),
    ],
)
def test_the_usual_kinds(role, names):
    assert {usual_role(name) for name in names.split("|")} == {role}


def test_the_span_follows_how_fast_best_sellers_change():
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 200, 12_000)
    articles = (3 * (days - rng.exponential(1, len(days)))).astype(int)
    news = dated(list(zip(rng.integers(100, size=len(days)), articles, days, strict=True)))
    assert DataModule(path=news).folds.described()["span"] == "1 day"
    assert (
        DataModule(path=news.assign(item=rng.permutation(articles))).folds.described()["span"]
        == "30 days"
    )
    result = graphcf.fit(news, settings=QUICK | {"members.most_spans": 3}).result
    assert (
        result["test"]["recall@10"]
        > 0.8 * result["recent"]["recall@10"]
        > 5 * result["popularity"]["recall@10"]
    )
