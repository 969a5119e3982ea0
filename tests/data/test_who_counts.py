"""One user, one odd column or one odd file must not decide the result."""

import bz2
import lzma
import resource
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import cli, quick, result, seasonal_log, spawn, train, write_csv, write_dated

import graphcf
from graphcf import UserError
from graphcf.training import DataModule

ROWS = seasonal_log(400)
QUICK = {"trainer.max_epochs": 2, "data.steps_per_epoch": 5, "model.encoder.width": 16}


def listed(rows):
    """The share of the other users' lists that holds each item, and a newcomer's list."""
    model = graphcf.fit(write_dated("log.csv", rows), settings=QUICK)
    lists = model.recommend([f"u{user}" for user in range(400)]).to_pandas()
    return lists.item.value_counts() / 400, model.recommend("new")["item"].to_pylist()


def test_no_item_rises_on_one_users_repeats(caplog):
    junk = [f"junk{n}" for n in range(15)]
    for added in (
        [("u1", "junk0", day) for day in range(194, 200)],
        [("bot", item, day) for item in junk for day in range(200) for _ in range(27)],
    ):
        shares, newcomers = listed(ROWS + added)
        assert shares.reindex(junk, fill_value=0).max() <= 0.01 and not {*junk} & {*newcomers}
    assert "81,000 from the one user 'bot'" in caplog.text


@pytest.mark.parametrize(
    "names",
    [("train.txt", "test.txt"), ("x.train.inter", "x.test.inter"), ("train/a.csv", "val/a.csv")],
)
def test_a_folders_own_split_is_not_mixed_and_split_again(names, shop):
    for name, text in zip(names, (shop.read_text(), "user,item\nu1,i2\n"), strict=True):
        Path("logs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("logs", name).write_text(text)
    with pytest.raises(UserError, match=r"data.(test|valid)_path") as refusal:
        _ = DataModule(path="logs").folds
    offered = str(refusal.value).splitlines()[0].partition("set ")[2].split()
    assert result(train("model=popularity", "data=file", *offered))["split"]["kind"] == "given"
    assert DataModule(path="logs", mixed_files=True).folds.kind == "random"


@pytest.mark.parametrize("weights", [(1, 3, 5), (2, 3, 4), (1, 5, 10)])
def test_a_score_for_each_kind_of_event_is_not_taken_for_stars(weights):
    scores = np.random.default_rng(0).choice(weights, 1000, p=[0.88, 0.04, 0.08])
    frame = pd.DataFrame(
        {"user": np.arange(1000) // 9, "item": np.arange(1000) % 9, "score": scores}
    )
    assert len(DataModule(path=frame).folds.pairs) == 1000


def test_candidates_have_no_dislikes_and_none_at_all_get_a_note(shop, caplog):
    model = graphcf.fit(shop, "popularity")
    rows = [("new", "i1", -0.5), ("new", "i2", 0)]
    lists = model.recommend(candidates=write_csv("some.csv", rows, ("user", "item", "score")))
    assert len(lists) == 2 and "dislikes" not in caplog.text
    assert not len(model.recommend(candidates=write_csv("none.csv", [])))
    assert "no candidates" in caplog.text


@pytest.mark.parametrize(("suffix", "packing"), [("xz", lzma), ("zst", zstd), ("bz2", bz2)])
def test_compressed_logs_are_read_and_a_cut_one_is_named(suffix, packing, shop):
    Path("logs").mkdir()
    (file := Path(f"logs/log.csv.{suffix}")).write_bytes(packing.compress(shop.read_bytes()))
    assert DataModule(path="logs").fold.fingerprints == DataModule(path=shop).fold.fingerprints
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(UserError, match="cut short"):
        _ = DataModule(path="logs").folds


@pytest.mark.parametrize(
    "error", [pa.ArrowMemoryError("malloc of size 8 failed"), OSError("std::bad_alloc")]
)
def test_a_sound_file_that_does_not_fit_in_memory_is_not_called_damaged(error, shop, monkeypatch):
    def fail(*_):
        raise error

    pd.read_csv(shop).to_parquet("log.parquet")
    monkeypatch.setattr("pyarrow.parquet.ParquetFile.read", fail)
    with pytest.raises(SystemExit, match="ran out of memory.*log.parquet"):
        train(*quick("log.parquet"))


def test_a_publish_that_cannot_be_written_says_why(shop):
    cli("publish", train(*quick(shop, "ease")), "live")
    limit = resource.RLIMIT_FSIZE, (12_000, 12_000)
    done = spawn("publish", "run", "live", preexec_fn=lambda: resource.setrlimit(*limit))
    assert "File too large" in done.stderr and graphcf.load("live").saved.name == "ease"
