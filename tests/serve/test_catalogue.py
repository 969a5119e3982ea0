"""New items from their text, and the rules that travel with a model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, read_csv, result, seasonal_log, write_csv, write_dated
from starlette.testclient import TestClient

import graphcf
from graphcf import UserError
from graphcf.data.catalogue import Catalogue
from graphcf.models import LightGCN

QUICK = {"trainer.max_epochs": 2, "data.steps_per_epoch": 5, "model.encoder.width": 16}
WORDS = ["camping tent", "électrique guitare", "детская книга", "绿茶 礼盒"]


def catalogue(numbers=range(80)):
    """The title tells an item's community. The brand does not."""
    rows = [
        (f"i{n}", f"{WORDS[n % 4]} {n}", f"Brand{n // 4 % 5}", n % 3 > 0, 1.5 * n) for n in numbers
    ]
    return pd.DataFrame(rows, columns=["SKU", "Title", "brand", "in stock", "price"])


def items(table):
    return table["item"].to_pylist()


def number(item):
    return int(item[1:])


@pytest.fixture(scope="module", params=["blend", "ease"])
def run(request, shop, tmp_path_factory):
    """Items from 72 on are only in the test."""
    log, out = pd.read_csv(shop), tmp_path_factory.mktemp("catalogue") / "run"
    is_new = log.item.map(number) >= 72
    settings = {"data.test_path": log[is_new], "refit": False} | (
        QUICK if request.param == "blend" else {}
    )
    graphcf.fit(log[~is_new], request.param, items=catalogue(), settings=settings, out=out)
    return out


def test_new_items_are_tested_among_themselves(run):
    scores = result(run)["new_items"]
    assert scores["items"] == 8 and scores["mrr@10"] > 0.7


def test_todays_new_items_are_offered_and_its_missing_ones_are_not(run):
    model = graphcf.load(run).with_items(catalogue(range(4, 88)))
    lists = model.recommend(k=20, explain=True).to_pandas()
    new = lists[lists.source == "new"]
    assert {*new.item} == {f"i{n}" for n in range(72, 88)} and lists.item.map(number).min() == 4
    new = new[new["rank"] <= 8]  # Later places run out of the user's own community.
    assert len(new) > 20 and (new.item.map(number) % 4 == new.user.map(number) % 4).mean() > 0.9
    assert (new.item.map(number) % 4 == new.because.map(number) % 4).mean() > 0.9
    assert (lists.name == lists.item.map(model.display_names())).all()
    assert {number(item) % 4 for item in items(model.similar("i81", 8))} == {1}
    assert "i81" in items(model.similar("i5", 25)) and model.knows("i81")
    ranked = model.recommend("u2", candidates={"u2": ["i81", "i82", "i83"]})
    assert items(ranked)[0] == "i82" and {*ranked["source"].to_pylist()} == {"new"}
    assert {number(user) % 4 for user in model.audience("i83", 10)["user"].to_pylist()} == {3}
    assert "i81" not in items(model.recommend("new", 99, basket={"new": ["i81"]}))


def test_rules_hold_on_every_route_and_a_request_adds_its_own(run, capsys):
    catalogue(range(84)).to_csv("today.csv", index=False)
    Path("fees.txt").write_text("i1\ni13\n")
    rules = "--block", "fees.txt", "--where", "In Stock=true", "--most-per", "brand=2"
    cli("publish", run, "live", "--items", "today.csv", *rules)
    cli("publish", run, "live", "--items", "today.csv")
    assert capsys.readouterr().out.count("2 blocked items; In Stock is true; at most 2") == 2
    client = TestClient(graphcf.service("live"), base_url="http://localhost")
    answers = [
        client.get(path) for path in ("/recommend?user=u1", "/recommend", "/similar?item=i81")
    ]
    answers.append(
        client.post("/recommend", json={"user": "u1", "basket": ["i1"], "explain": True})
    )
    answers.append(client.post("/recommend", json={"user": "u1", "explain": True}))
    for rows in (answer.json()["items"] for answer in answers):
        named = [number(row[key]) for row in rows for key in ("item", "because") if row.get(key)]
        assert all(n % 3 and n not in (1, 13) for n in named) and rows[0]["name"]
        assert np.bincount([number(row["item"]) // 4 % 5 for row in rows]).tolist() == [2] * 5
    narrow = client.get("/recommend?user=u1&where=brand=brand1&where=brand=Brand2&most_per=brand=1")
    assert sorted(number(row["item"]) // 4 % 5 for row in narrow.json()["items"]) == [1, 2]
    assert "no column 'colour'" in client.get("/similar?item=i2&where=colour=red").json()["detail"]
    cli("publish", run, "live", "--clear-rules")
    assert "i1" in items(graphcf.load("live").recommend("u2", 80))
    for options, cause in (
        ({"where": {"brand": "Brnd1"}}, "Did you mean"),
        ({"items": catalogue(range(9))}, "catalogue of 9 items"),
    ):
        with pytest.raises(UserError, match=cause):
            graphcf.publish(run, "live", **options)


def test_a_cap_keeps_the_best_of_each_value(run):
    model = graphcf.load(run)
    whole, capped = (
        items(model.recommend("u7", k, **rule))
        for k, rule in ((80, {}), (5, {"most_per": {"brand": 1}}))
    )
    firsts = {number(item) // 4 % 5: item for item in reversed(whole)}
    assert capped == sorted(firsts.values(), key=whole.index)


def test_its_text_stays_text(run):
    hostile = catalogue().assign(Title='=HYPERLINK("x"),\n<b>')
    hostile.to_parquet("items.parquet")
    cli("recommend", run, "--items", "items.parquet", "--user", "u1", "--out", "lists.csv")
    assert {row["name"] for row in read_csv("lists.csv")} == {"'" + hostile.Title[0]}


def test_every_form_of_a_catalogue_gives_the_same(caplog):
    clean = catalogue().astype(str)
    clean.to_csv("a.csv", index=False)
    clean.to_excel("b.xlsx", index=False, startrow=2)
    clean.to_json("c.jsonl", orient="records", lines=True)
    clean.add_suffix(":token_seq").to_csv("d.item", sep="\t", index=False)
    pd.concat([clean.assign(Title=""), clean[::-1], clean]).to_csv("e.csv", sep=";", index=False)
    assert len({Catalogue.read(file).fingerprint for file in Path().iterdir()}) == 1
    assert not caplog.text
    torn = Catalogue.read(pd.concat([clean, clean, clean[:3].assign(Title="other")]))
    assert torn.fingerprint == Catalogue.read(clean).fingerprint and "(3)" in caplog.text


def test_a_catalogue_that_cannot_serve_names_the_cause(run, shop, caplog):
    model = graphcf.load(run)
    with pytest.raises(UserError, match="none of the model's items: its ids look like 'x0'"):
        model.with_items(catalogue().assign(SKU=[f"x{n}" for n in range(80)]))
    with pytest.raises(UserError, match="no column 'Title'"):
        model.with_items(catalogue(range(90)).drop(columns="Title"))
    blank = pd.concat([catalogue(), catalogue([99]).assign(Title="", brand="")])
    assert not len(model.similar("i99", items=blank))
    bare = graphcf.fit(shop, "ease", items=catalogue(range(70))[["SKU", "price"]])
    assert "No column of the catalogue describes" in caplog.text
    assert max(map(number, items(bare.recommend(k=80)))) == 69


def test_a_model_gets_the_features_in_its_graphs_order_in_every_fit():
    seen = []

    class Reader(LightGCN):
        def build(self, graph):
            super().build(graph)
            ids, features = graph.fold.item_ids[: graph.items], graph.item_features.toarray()
            assert [title.split()[-1] for title in graph.item_columns["Title"]] == [
                x[1:] for x in ids
            ]
            closest = (features @ features.T - np.eye(len(ids))).argmax(axis=1)
            seen.append(
                np.mean([number(ids[a]) % 4 == number(ids[b]) % 4 for a, b in enumerate(closest)])
            )

    log = write_dated("log.csv", seasonal_log())
    graphcf.fit(log, Reader(), items=catalogue()[["SKU", "Title"]], settings=QUICK)
    assert seen == [1, 1, 1]


def test_similar_holds_back_what_has_stopped_selling():
    rows = seasonal_log()
    model = graphcf.fit(write_dated("log.csv", rows), settings=QUICK | {"members.most_spans": 1})
    selling = {item for _, item, day in rows if day >= 140} - {"i1"}
    found = items(model.similar("i1", 79))
    assert {*found[: len(selling)]} == selling and len(selling) < len(found) == 79


def test_a_pretrained_encoder_knows_words_that_the_log_never_had(shop):
    pytest.importorskip("sentence_transformers")
    names = ["dog leash", "electric guitar", "green tea", "football boots"]
    later = ["puppy collar", "violin", "coffee", "soccer cleats"]
    titles = [f"{names[n % 4]}" for n in range(80)] + later
    table = pd.DataFrame({"item": [f"i{n}" for n in range(84)], "title": titles})
    encoder = {"data.text_model": "sentence-transformers/all-MiniLM-L6-v2"}
    model = graphcf.fit(shop, "ease", items=table, settings=encoder)
    for n in range(80, 84):
        assert {number(item) % 4 for item in items(model.similar(f"i{n}", 5))} == {n % 4}


def test_a_row_of_totals_is_no_item_and_values_that_look_alike_are_equal():
    rows = [("i1", "Big\xa0Co"), ("i2", "\uff42ig co"), ("i3", "Other"), ("Total:", "")]
    file = write_csv("today.csv", rows, ("sku", "brand"))
    assert Catalogue.read(file).ids == ["i1", "i2", "i3"]
    model = graphcf.fit(write_csv("log.csv", [("a", f"i{n}") for n in (1, 2, 3)]), "popularity")
    assert sorted(items(model.recommend("b", items=file, where={"brand": "big co"}))) == [
        "i1",
        "i2",
    ]
