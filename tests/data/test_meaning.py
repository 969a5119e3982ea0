"""What a log means: dislikes, returns, guests and ids, from a file to the lists."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import cli, communities, quick, read_csv, result, train, write_csv
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csr_array

import graphcf
from graphcf import UserError
from graphcf.data.ids import canonical, cell_text
from graphcf.data.meaning import lowest_like
from graphcf.data.read import read_log
from graphcf.training import DataModule

RETAIL = Path(os.environ.get("GRAPHCF_DATA", "no-data"), "online-retail").absolute()
PAIRS = [(int(u), int(i)) for u, i in zip(*communities().nonzero(), strict=True)]


def write(text, name="log.csv", encoding="utf-8"):
    """Rows are written a,b / c,d."""
    Path(name).write_text(text.replace(" / ", "\n") + "\n", encoding)
    return name


def named(pairs):
    rows = zip(pairs.users, pairs.items, strict=True)
    return {(pairs.user_ids[user], pairs.item_ids[item]) for user, item in rows}


def trained_on(text, **settings):
    return named(DataModule(path=write(text), **settings).folds.pairs)


@pytest.fixture(params=["command line", "python"])
def fit(request):
    """Train through either interface, and return the run's folder."""

    def through(path, model="popularity", run="run", **data):
        settings = {f"data.{key}": value for key, value in data.items()}
        if request.param == "python":
            graphcf.fit(path, model, out=run, settings=settings)
        else:
            try:
                words = (f"{key}={value}" for key, value in settings.items())
                train(f"model={model}", "data=file", f"data.path={path}", *words, run=run)
            except SystemExit as stop:
                raise UserError(stop.code) from None
        return run

    return through


@pytest.fixture(params=["command line", "python"])
def items(request):
    """One user's list, through either interface."""

    def through(run, user, k=1000, **options):
        if request.param == "python":
            return graphcf.load(run).recommend(user, k, **options)["item"].to_pylist()
        flags = [word for key, value in options.items() for word in (f"--{key}", value)]
        try:
            cli("recommend", run, "--user", user, "--k", k, *flags, "--out", "out.csv")
        except SystemExit as stop:
            raise UserError(stop.code) from None
        return [row["item"] for row in read_csv("out.csv")]

    return through


def said(capsys, caplog):
    return capsys.readouterr().err + caplog.text


@pytest.mark.parametrize("low", [1, 0, -1])
def test_a_dislike_is_seen_and_no_like(low, fit, capsys, caplog):
    rows = [(u, i, 4 + u % 2) for u, i in PAIRS] + [(user, "X", low) for user in range(100)]
    path = write_csv("log.csv", [*rows, (119, "X", 5)], ("user", "item", "rating"))
    model = graphcf.load(fit(path))
    assert "100 seen but not trained on: rated under 3" in said(capsys, caplog)
    assert model.recommend(110, 100)["item"].to_pylist()[-1] == "X"
    assert "X" not in model.recommend(5, 100)["item"].to_pylist()
    everything = graphcf.load(fit(path, run="all", keep_all=True))
    assert everything.recommend(110)["item"][0].as_py() == "X"


@pytest.mark.parametrize(("like", "low"), [(5, 1), (1, 0), (1, -1)])
def test_a_matrix_has_dislikes_too(like, low):
    cells = [
        *((u, i, like) for u, i in PAIRS),
        *((u, 80, low) for u in range(100)),
        (119, 80, like),
    ]
    users, columns, values = zip(*cells, strict=True)
    model = graphcf.fit(coo_array((values, (users, columns))), "popularity")
    assert model.recommend(110, 100)["item"].to_pylist()[-1] == "80"
    assert "80" not in model.recommend(5, 100)["item"].to_pylist()


@pytest.mark.parametrize(
    ("values", "column", "lowest"),
    [
        ([1, 1, 1, 2, 5], "stars", 3),
        ([0.5, 4.5, 3], "rating", 3),
        ([2, 7, 8, 10], "rating", 5),
        ([20, 80, 95], "rating", 50),
        ([4] * 2000 + [55], "rating", 3),
        ([1, 4, 4, 5], None, 3),
        ([1, 4, 4, 5], "plays", 0),
        ([1, 1, 1, 2, 2, 5], None, 0),
        ([1, 1, 1, 2, 3, 60], "rating", 0),
        ([1, 30, 90, 95], None, 0),
        ([1, 700], "rating", 0),
        ([1, 1], "rating", 0),
        ([1, 2, 3], "rating", 0),
        ([-9, 2, 9], "rating", 0),
    ],
)
def test_only_ratings_have_a_midpoint(values, column, lowest):
    assert lowest_like(np.array(values, float), column) == lowest


def test_a_review_outweighs_the_purchase_and_unrated_rows_count():
    assert trained_on("user,item,rating / 1,a, / 1,a,1 / 1,b, / 1,c,5") == {("1", "b"), ("1", "c")}


def test_returns_cancel_orders(fit, items):
    returned = "CustomerID,StockCode,Quantity / 1,a,2 / 1,a,-2 / 1,b,-1 / 2,a,0"
    with pytest.raises(UserError, match="No training row is left.*return.*data.keep_all"):
        fit(write(returned))
    run = fit(write(f"{returned} / 3,a,3 / 3,a,-1 / 3,c, / 2,c,1"))
    assert graphcf.load(run).saved.scorer.train.nnz == 3
    assert items(run, "1") == ["c"] and items(run, "2") == []
    assert set(graphcf.load(run).recommend("1")["source"].to_pylist()) == {"popular"}


@pytest.mark.parametrize(
    "back", ["-1200", "(1200)", "1200-", "\N{MINUS SIGN}1200", "-1,200", "-1 200"]
)
def test_returns_as_accountants_write_them(back):
    assert trained_on(f"user;item;qty / 1;a;1200 / 1;a;{back} / 1;b;1") == {("1", "b")}


def test_dislikes_and_returns_in_a_history_are_only_seen():
    rows = [(u, i, 5, 1) for u, i in PAIRS]
    header = "user", "item", "Sterne", "qty"
    path = write_csv("log.csv", rows, header)
    model = graphcf.fit(path, "ease", rating="Sterne")
    later = write_csv("new.csv", [("n", 1, 1, 1), ("n", 5, "", 1), ("n", 5, "", -1)], header)
    lists = model.recommend("n", 100, history=later)
    assert set(lists["source"].to_pylist()) == {"popular"}
    assert len(lists) == 78 and not {"1", "5"} & set(lists["item"].to_pylist())


@pytest.mark.parametrize("role", ["rating", "quantity"])
def test_a_named_column_that_changes_nothing_says_so(role, fit, capsys, caplog):
    fit(write("user,item,n / 1,a,7 / 2,b,700"), split="random", **{role: "n"})
    assert f"data.{role}=n has no effect" in said(capsys, caplog)


@pytest.mark.parametrize(
    ("header", "value", "setting"),
    [("rating", 5, {"min_rating": 3}), ("date", "2024-01-02", {"split": "leave_last_out"})],
)
def test_a_row_without_a_needed_value_is_seen_and_part_of_the_data(header, value, setting, fit):
    text = f"user,item,{header} / u,a,{value} / v,b,{value} / v,c,{value}"
    run = fit(write(f"{text} / u,b,"), **setting)
    assert graphcf.load(run).recommend("u")["item"].to_pylist() == ["c"]
    with pytest.raises(UserError, match="data has changed"):
        fit(write(f"{text} / u,c,"), **setting)


def test_missing_ids_are_dropped_and_counted(fit, capsys, caplog):
    kept = "NA,007 / NA,7 / Nan,1e5"
    run = fit(write(rf"user,item / c1,a / NULL,b / \N,d / nan,e / #N/A,f / c2,NULL / {kept}"))
    saved, text = graphcf.load(run).saved, said(capsys, caplog)
    assert (saved.user_ids, saved.item_ids) == (["NA", "Nan", "c1"], ["007", "1e5", "7", "a"])
    assert "4 dropped: no user id, as for guests" in text and "1 dropped: no item id" in text
    assert len(DataModule(path="log.csv", exact_ids=True).folds.pairs) == 9


@given(st.integers(-(2**53) + 1, 2**53 - 1))
def test_every_spelling_of_a_whole_number_is_one_id(number):
    spellings = f"{number}.0", f"{number}.000", f"{number:.18e}", cell_text(float(number))
    assert {canonical(text) for text in spellings} == {str(number)}


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("stored", ["{}", "{}.0"])
@pytest.mark.parametrize("asked", ["{}", "{}.0"])
def test_an_id_is_found_with_or_without_its_point(exact, stored, asked, items):
    """With exact ids the model holds them as typed, as those of format 1 do."""
    rows = [(stored.format(17850 + u), stored.format(i)) for u, i in PAIRS]
    model = graphcf.fit(
        write_csv("log.csv", rows), "ease", out="run", settings={"data.exact_ids": exact}
    )
    user, own = asked.format(17850), model.recommend(rows[0][0], 1000)["item"].to_pylist()
    assert items("run", user) == own
    best = asked.format(int(float(own[0])))
    assert items("run", user, block=write(best, "block.txt")) == own[1:]
    assert items("run", user, allow="block.txt") == own[:1]
    history = write_csv("new.csv", [(user, best)])
    assert own[0] not in items("run", user, history=history)
    assert len(set(model.recommend(history=history)["user"].to_pylist())) == 120
    assert model.display_names(write(f"item,name / {best},Tent", "names.csv")) == {own[0]: "Tent"}
    assert model.similar(best).equals(model.similar(own[0]))


@pytest.mark.parametrize("dtype", [float, int, np.float32])
def test_numbers_are_ids_in_any_type(dtype):
    frame = pd.DataFrame(PAIRS, columns=["user", "item"]).astype(dtype) + 17850
    model = graphcf.fit(frame, "ease")
    lists = model.recommend("17850")
    for user in (
        17850,
        17850.0,
        "17850.0",
        np.float32(17850),
        pa.array([17850.0]),
        frame[["user"]][:1],
    ):
        assert model.recommend(user).equals(lists)
    best = float(lists["item"][0].as_py())
    assert (
        model.recommend(17850, history={17850.0: [best], "17850": []})["source"][0].as_py()
        == "fold-in"
    )
    assert model.recommend(17850, block=[best])["item"][0] == lists["item"][1]


def test_blocking_an_id_blocks_all_its_stored_spellings():
    path = write("user,item / u,7 / v,7.0 / w,8 / x,9")
    model = graphcf.fit(path, "popularity", settings={"data.exact_ids": True})
    assert model.recommend("x", block=7)["item"].to_pylist() == ["8"]


@pytest.mark.parametrize(
    "text", ["4.00638E+12", "4,00638E+12", "4E+12", "1.2345678901234568e+16", f"{2**53}.0"]
)
def test_ids_that_lost_digits_are_refused(text, fit):
    with pytest.raises(UserError, match=r"line 3 of log.csv\) has lost digits"):
        fit(write(f"user;item / 1;a / 1;{text} / 2;{text}"))


@pytest.mark.parametrize("ids", [np.array([2.0**53 + 2, 1]), np.array([2**24 + 2, 1], np.float32)])
def test_floats_too_short_for_their_ids_are_refused(ids):
    with pytest.raises(UserError, match="column 'item'.*lost digits"):
        graphcf.fit(pa.table({"user": [1, 2], "item": ids}), "popularity")
    with pytest.raises(UserError, match="lost digits"):
        graphcf.fit(write("user,item / 1,a"), "popularity").recommend(block=ids)


def test_unknown_users_get_a_note(shop, items, capsys, caplog):
    run = train(*quick(shop, "popularity"))
    assert items(run, "u1") and "unknown" not in said(capsys, caplog)
    assert items(run, "U1") and "users are unknown, such as 'U1'" in said(capsys, caplog)


@pytest.mark.parametrize(
    "make",
    [
        lambda best: write(best, "recalled.txt"),
        lambda best: Path(write(f"why,sku / old,{best}", "recalled")),
        lambda best: pd.DataFrame({"item": [best]}),
        lambda best: pl.DataFrame({"why": ["old"], "sku": [best]}),
        lambda best: pa.table({"code": [best]}),
        lambda best: pd.Series([best]),
        lambda best: pa.chunked_array([[best]]),
        lambda best: np.array([[best]]),
        lambda best: {best},
        lambda best: best,
    ],
)
def test_a_block_list_in_any_form(make, shop):
    model = graphcf.fit(shop, "popularity")
    best, second = model.recommend("u1", 2)["item"].to_pylist()
    assert model.recommend("u1", 1, block=make(best))["item"].to_pylist() == [second]
    with pytest.raises(UserError, match="No file matches"):
        model.recommend(block="misspelt.txt")


def test_bytes_matter_only_in_ids(fit):
    Path("log.csv").write_bytes("user,item,note\nZoë,a,".encode() + b"\xff\nann,b,\n")
    assert graphcf.load(fit("log.csv")).saved.user_ids == ["Zoë", "ann"]
    Path("log.csv").write_bytes("user,item\nZoë,a\n".encode() + b"ann,b\xff\n")
    with pytest.raises(UserError, match=r"line 3 of log.csv.*data.encoding"):
        fit("log.csv", run="other")


@pytest.mark.parametrize(("encoding", "item"), [("cp1250", "Łóżko"), ("cp1251", "чай")])
def test_a_code_page_is_never_guessed_and_lists_share_it(encoding, item, fit, items):
    text = f"user,item / u,a / v,b / v,{item}"
    with pytest.raises(UserError, match=r"line 4 of log.csv.*data.encoding"):
        fit(write(text, encoding=encoding))
    run = fit("log.csv", encoding=encoding)
    for saved_as in (encoding, "utf-8-sig", "utf-16"):
        assert items(run, "u", block=write(item, "block.txt", saved_as)) == ["b"]
    with pytest.raises(UserError, match=r"line 1 of block.txt.*--encoding"):
        items(fit(write(text), run="plain"), "u", block=write(item, "block.txt", encoding))
    cli(
        "recommend",
        "plain",
        "--user",
        "u",
        "--block",
        "block.txt",
        "--encoding",
        encoding,
        "--out",
        "o.csv",
    )
    assert [row["item"] for row in read_csv("o.csv")] == ["b"]


def test_other_files_in_a_folder_are_not_mixed_in(fit, capsys, caplog):
    Path("logs").mkdir()
    write_csv("logs/sales.csv", PAIRS)
    cli("recommend", fit("logs"), "--out", "logs/recs.csv")
    assert result(fit("logs", run="again"))["data"] == result("run")["data"]
    assert "Files not read (1): recs.csv" in said(capsys, caplog)
    write("user,item,wished / 1,new,yes", "logs/wishes.csv")
    with pytest.raises(UserError, match="sales.csv and wishes.csv have different columns"):
        fit("logs", run="third")
    Path("logs/recs.csv").unlink()
    assert len(DataModule(path="logs", mixed_files=True).folds.pairs) == len(PAIRS) + 1


@pytest.mark.parametrize("day", ["2024-03-14", "14.03.2024", "20240314", "2024-03-14 00:00:00"])
def test_separate_date_and_time_columns_both_count(day):
    path = write(f"user,item,date,time / u,a,{day},3:00 PM / u,b,{day},09:30 / u,c,{day},23:59:59")
    assert read_log(path, need_time=True).times.argsort().tolist() == [1, 0, 2]
    assert np.ptp(read_log(path, need_time=True, time_of_day=False).times) == 0


def test_an_item_gets_its_commonest_name():
    run = train(*quick(write("user,item / u,a / v,c"), "popularity"))
    write("sku,description / c,mailout / c,JUMBO BAG / c, / c, / c, / c,JUMBO BAG", "names.csv")
    cli("recommend", run, "--user", "u", "--names", "names.csv", "--out", "out.csv")
    assert read_csv("out.csv")[0]["name"] == "JUMBO BAG"


@pytest.mark.parametrize("model", ["ease", "gf_cf", "chebycf"])
def test_without_evidence_best_sellers_come_first_and_say_so(model, fit):
    rows = [(f"{item}{n}", item) for size, item in enumerate("abcdef", 1) for n in range(size)]
    lists = graphcf.load(fit(write_csv("log.csv", [*rows, ("b0", "a")]), model))
    alone, paired = (lists.recommend(user, 3).to_pydict() for user in ("e0", "a0"))
    assert (alone["item"], alone["source"]) == (["f", "d", "c"], ["popular"] * 3)
    assert (paired["item"], paired["source"]) == (["b", "f", "e"], ["model", "popular", "popular"])


@pytest.mark.parametrize(("model", "advice"), [("ease", "model=gf_cf"), ("bpr_mf", "model=ease")])
def test_advice_applies(model, advice, capsys):
    cells = np.random.default_rng(0).random((200, 100)) < np.geomspace(0.8, 0.01, 100)
    path = write_csv("log.csv", zip(*cells.nonzero(), strict=True))
    train(
        *quick(path, model, 1),
        "model.ridge=0.01" if model == "ease" else "model.learning_rate=1e-9",
    )
    assert f"Try {advice} " in capsys.readouterr().out


@pytest.mark.parametrize("name", ["'24 sales.csv", "${x}.csv", "${.csv", "2024", "007"])
def test_files_and_columns_are_named_as_typed(name, fit):
    path = write_csv(name, [(item, user, 0) for user, item in PAIRS], (name, "who", "other"))
    run = fit(path, user="who", item=name)
    assert (result(run)["dataset"], result(run)["data"]["items"]) == (name, 80)
    cli("train", f"resume={run}")


def test_a_study_keeps_such_a_name(shop):
    Path("${x}.csv").write_bytes(shop.read_bytes())
    cli("tune", *quick("${x}.csv", "ease"), "--trials", 1, "--out", "study")
    assert result(train("--config-dir", "study", "experiment=best"))["dataset"] == "${x}.csv"


def test_counts_in_a_matrix_all_count():
    counts = np.random.default_rng(0).geometric(0.5, (120, 80)).clip(max=5) * communities()
    assert len(DataModule(path=csr_array(counts)).folds.pairs) == len(PAIRS)


@pytest.mark.skipif(not RETAIL.is_dir(), reason="not in GRAPHCF_DATA")
def test_online_retail(caplog):
    frame = pd.concat(pd.read_csv(file, dtype=str) for file in RETAIL.iterdir())
    known = frame.dropna(subset="CustomerID").astype({"Quantity": int})
    net = known.groupby(["CustomerID", "StockCode"])["Quantity"].sum()
    assert named(DataModule(path=RETAIL).folds.pairs) == {
        (u[:-2], i) for u, i in net[net > 0].index
    }
    assert f"{len(frame) - len(known):,} dropped: no user id, as for guests" in caplog.text
    assert f"{(known['Quantity'] < 0).sum():,} seen but not trained on: returns" in caplog.text
    assert "orders cancelled by returns" in caplog.text
