import json
import os
import random
import re
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, cli, communities, quick, read_csv, result, spawn, train, write_csv
from scipy.sparse import csr_array, eye_array

import graphcf
from graphcf import UserError
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.store import SavedModel

QUICK = {"trainer.max_epochs": 10, "data.steps_per_epoch": 4}


@pytest.fixture(scope="module")
def run(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    graphcf.fit(shop, "lightgcn", out=folder, settings=QUICK)
    return folder


def recommend(*arguments):
    cli("recommend", *arguments, "--out", "out.csv")
    return read_csv("out.csv")


def bought(shop):
    return {(row["user"], row["item"]) for row in read_csv(shop)}


def test_awkward_ids_stay_apart_and_as_typed():
    ids = ["007", "7", "NA", "a,b", "1e5", 'say "hi"', "-x9", "Zoë"]
    write_csv("log.csv", [(name, name) for name in ids])
    rows = recommend(train("model=popularity", "data=file", "data.path=log.csv"))
    assert {(row["user"], row["item"]) for row in rows} == {
        (a, b) for a in ids for b in ids if a != b
    }
    assert list(rows[0]) == ["user", "rank", "item", "score", "source"]


def test_formulas_stay_text_in_a_csv_and_exact_in_parquet():
    write_csv("log.csv", [("=1+1", "a"), ("b", "@SUM(A1)")])
    run = train("model=popularity", "data=file", "data.path=log.csv")
    assert (recommend(run)[0]["user"], recommend(run)[0]["item"]) == ("'=1+1", "'@SUM(A1)")
    cli("recommend", run, "--out", "out.parquet")
    assert pq.read_table("out.parquet")["user"].to_pylist() == ["=1+1", "b"]


def test_two_unseen_items_give_two_rows():
    write_csv("log.csv", [("u", item) for item in "abc"] + [("v", item) for item in "cde"])
    rows = recommend(train(*quick("log.csv"), "refit=true"), "--user", "u", "--k", 10**9)
    assert {row["item"] for row in rows} == {"d", "e"} and [row["rank"] for row in rows] == [
        "1",
        "2",
    ]


@pytest.mark.parametrize("refit", ["true", "false"])
def test_held_out_items_were_bought_too(shop, refit):
    run = train(*quick(shop), f"refit={refit}")
    unseen = {(row["user"], row["item"]) for row in recommend(run, "--k", 80)}
    assert not unseen & bought(shop) and len(unseen) + len(bought(shop)) == 120 * 80
    assert len(recommend(run, "--k", 80, "--include-seen")) == 120 * 80
    edges = len(bought(shop)) if refit == "true" else result(run)["data"]["train"]
    assert graphcf.load(run).saved.scorer.train.nnz == edges


def test_files_are_refitted_by_default_and_presets_not(run):
    assert result(run)["refitted"] and not result(train("model=popularity"))["refitted"]


def test_shuffled_source_deleted_source_and_moved_folder(shop, run):
    rows = sorted(bought(shop))
    random.Random(0).shuffle(rows)
    graphcf.fit(write_csv("log.csv", rows), "lightgcn", out="here", settings=QUICK)
    Path("log.csv").unlink()
    shutil.move("here/model", "there")
    assert recommend("there") == recommend(run)


@pytest.mark.parametrize("model", ["ncl", "buir"])
def test_exported_vectors_give_the_unmasked_ranking(shop, model):
    cli("export", run := train(*quick(shop, model)), "--out", "vectors")
    users, items = (np.load(f"vectors/{side}.npy") for side in ("users", "items"))
    user_ids, item_ids = (
        json.loads(Path(f"vectors/{side}.json").read_text()) for side in ("users", "items")
    )
    assert (len(users), len(items)) == (len(set(user_ids)), len(set(item_ids))) == (120, 80)
    searched = [
        (u, item_ids[i])
        for u, row in zip(user_ids, users @ items.T, strict=True)
        for i in np.argsort(-row)[:5]
    ]
    assert searched == [
        (row["user"], row["item"]) for row in recommend(run, "--k", 5, "--include-seen")
    ]


def test_unknown_users_and_new_purchases(shop, run, capsys):
    degrees = pd.read_csv(shop)["item"].value_counts()
    rows = recommend(run, "--user", "nobody")
    assert {row["source"] for row in rows} == {"popular"}
    assert (
        [float(row["score"]) for row in rows]
        == [degrees[row["item"]] for row in rows]
        == list(degrees[:10])
    )
    fresh = [f"i{item}" for item in range(1, 60, 4)]
    history = [
        ("new", "i2"),
        ("new", "i6"),
        ("new", "gone"),
        ("lost", "gone"),
        *(("u0", item) for item in fresh),
    ]
    rows = recommend(
        run,
        "--history",
        write_csv(
            "new.csv", [*history, min(bought(shop) - {p for p in bought(shop) if p[0] != "u1"})]
        ),
        "--k",
        12,
    )
    assert "Skipped 2 history rows" in capsys.readouterr().err
    sources = {row["user"]: row["source"] for row in rows}
    assert [sources[user] for user in ("new", "lost", "u0", "u1")] == [
        "fold-in",
        "popular",
        "fold-in",
        "model",
    ]
    new, known = ([row["item"] for row in rows if row["user"] == user] for user in ("new", "u0"))
    assert all(int(item[1:]) % 4 == 2 for item in new) and not {"i2", "i6"} & set(new)
    assert {0, 1} <= {int(item[1:]) % 4 for item in known} and not set(fresh) & set(known)


def test_allowed_blocked_and_named_items(run):
    Path("allow.txt").write_text("i1\ni2\ni3\nunknown\n")
    Path("block.txt").write_text("i2\n")
    write_csv("names.csv", [("i1", "Tent, large")], ("item", "name"))
    options = (
        "--allow allow.txt --block block.txt --names names.csv --user u0 nobody --include-seen"
    )
    rows = recommend(run, *options.split())
    assert (
        sorted((row["item"], row["name"]) for row in rows)
        == [("i1", "Tent, large")] * 2 + [("i3", "")] * 2
    )


def test_similar_and_audit(run, shop):
    cli("similar", run, "i5", "--k", 6, "--out", "out.csv")
    assert [int(row["item"][1:]) % 4 for row in read_csv("out.csv") if row["item"] != "i5"] == [
        1
    ] * 6
    cli("audit", run, "--out", "out.csv")
    rows = read_csv("out.csv")
    assert {(row["user"], row["item"]) for row in rows} == bought(shop)
    assert sum(int(row["user"][1:]) % 4 != int(row["item"][1:]) % 4 for row in rows[:40]) > 30


def test_many_users_need_no_more_memory():
    rng, history = np.random.default_rng(0), eye_array(100_000, 3000, dtype=bool, format="csr")
    scorer = DotScorer(history, *(rng.random((n, 16), np.float32) for n in history.shape))
    ids, peaks = [str(number) for number in range(100_000)], []
    recommender = graphcf.Recommender(SavedModel("own", scorer, ids, ids[:3000], history))
    recommender.recommend(ids[:300])
    for count in (20_000, 100_000):
        tracemalloc.start()
        assert sum(len(table) for table in recommender.stream(ids[:count])) == 10 * count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Only the list of names grows. All lists at once would take 50 MB, and all scores 1.2 GB.
    assert peaks[1] - peaks[0] < 4_000_000


def test_serving_imports_no_torch(run):
    program = (
        f"import graphcf, sys; graphcf.load({str(run)!r}).recommend('u1'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "graphcf.scoring.store" in modules and not {"torch", "hydra", "pytorch_lightning"} & set(
        modules
    )


def test_every_damaged_file_and_a_newer_format_are_refused(run):
    shutil.copytree(run / "model", "model")
    for file in Path("model").iterdir():
        content = file.read_bytes()
        file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        with pytest.raises(UserError, match="damaged"):
            graphcf.load("model")
        file.write_bytes(content)
    Path("model/manifest.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="Upgrade graphcf"):
        graphcf.load("model")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recommend RUN --k 0 --out out.csv", "at least 1"),
        ("recommend RUN --out out.xls", "csv or .parquet"),
        ("recommend RUN --history missing.csv --out out.csv", "missing.csv"),
        ("recommend . --out out.csv", "holds no saved model"),
        ("similar RUN i1O --out out.csv", "not trained on an item 'i1O'. Did you mean"),
    ],
)
def test_a_mistake_leaves_the_old_file(run, arguments, message):
    Path("out.csv").write_text("old")
    with pytest.raises(SystemExit, match=message):
        cli(*(run if each == "RUN" else each for each in arguments.split()))
    assert Path("out.csv").read_text() == "old" and len(list(Path().iterdir())) == 1


def test_frames_and_matrices_fit_like_a_file():
    users, items = communities().nonzero()
    columns = {"Kunde": users, "Ware": items}
    path = write_csv("a log (é).csv", zip(users, items, strict=True), columns)
    fitted = [
        graphcf.fit(x, "ease", user="Kunde", item="ware")
        for x in (path, pd.DataFrame(columns), pl.DataFrame(columns))
    ]
    fitted.append(graphcf.fit(csr_array(communities()), "ease"))
    assert all(each.recommend().equals(fitted[0].recommend()) for each in fitted)
    fitted[0].save("kept")
    new = pd.DataFrame({"Kunde": [999], "Ware": [1]})
    assert graphcf.load("kept").recommend(999, history=new)["source"][0].as_py() == "fold-in"


def test_a_model_no_better_than_popularity_says_so(capsys):
    cells = np.random.default_rng(0).random((200, 100)) < np.geomspace(0.8, 0.01, 100)
    train(
        *quick(write_csv("log.csv", zip(*cells.nonzero(), strict=True)), "bpr_mf", 1),
        "model.learning_rate=1e-9",
    )
    assert "does not beat popularity" in capsys.readouterr().out


def test_what_reveals_histories_is_for_its_owner_alone(shop):
    mask = os.umask(0)
    try:
        run = train(*quick(shop))
        graphcf.load(run).save("copy")
        cli("audit", run, "--out", "audit.csv")
    finally:
        os.umask(mask)
    models = [
        each for folder in (run / "model", Path("copy")) for each in (folder, *folder.iterdir())
    ]
    for path in (*models, run / "checkpoints/last.ckpt", Path("audit.csv")):
        assert path.stat().st_mode & 0o077 == 0, path


def test_a_scorer_of_ones_own_loads_where_its_class_is_imported(run):
    @dataclass(frozen=True, eq=False)
    class Doubled(DotScorer):
        factor: float = 2.0

    saved = graphcf.load(run).saved
    replace(
        saved, scorer=Doubled(saved.scorer.train, saved.scorer.users, saved.scorer.items, 3.0)
    ).write(Path("own"))
    loaded = graphcf.load("own").saved.scorer
    assert (type(loaded), loaded.factor) == (Doubled, 3.0)
    assert "scorer of kind 'Doubled'" in spawn("recommend", "own").stderr


def test_the_manuals_way_back_to_integer_ids():
    frame = pd.DataFrame(np.argwhere(communities()), columns=["user", "item"])
    line = re.search(r"`(lists.to_pandas\(\).astype.*?)`", (ROOT / "docs/python.md").read_text())
    lists = eval(line[1], {"lists": graphcf.fit(frame, "popularity").recommend(include_seen=True)})
    assert len(lists.merge(frame))
