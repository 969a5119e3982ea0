import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import (
    ROOT,
    cli,
    quick,
    read_csv,
    result,
    seasonal_log,
    train,
    weights,
    write_csv,
    write_dated,
)

import graphcf
from graphcf import UserError
from graphcf.models import LightGCN

CASES = {
    "as scored": "model=buir refit=false",
    "refitted": "model=lightgcn data.span_days=null",
    "no training": "model=ease data.split=time",
    "dated blend": "",
    "rebuys": "data.rebuys=true",
    "noise": "model=ease data.split=random data.noise=0.1 data.valid_share=0",
}


@pytest.fixture(params=CASES)
def run(request):
    rows = [*seasonal_log(), ("=late", "i1", 199), ("u1", "007", 198)]
    short = "trainer.max_epochs=2 data.steps_per_epoch=3 " + CASES[request.param]
    return train("data=file", f"data.path={write_dated('log.csv', rows)}", *short.split())


def test_the_own_test_part_gives_the_runs_figures_and_reads_back_as_the_same_split(run):
    cli("evaluate", run, "--k", 5, 100, "--out", "scores.json")
    scores, stored = json.loads(Path("scores.json").read_text()), result(run)
    for part in stored.keys() & {"test", "popularity", "recent", "buy_again"}:
        assert {name: scores[part][name] for name in stored[part]} == pytest.approx(stored[part])
    assert scores["test"]["recall@5"] < scores["test"]["recall@100"]
    again = train(*graphcf.export_split(run, "parts"), "model=popularity", run="again")
    assert result(again)["data"]["fingerprint"] == stored["data"]["fingerprint"]


def test_a_refitted_blend_of_format_1_gives_its_figures_too():
    shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)
    assert graphcf.evaluate("blend")["test"] == pytest.approx(result("blend")["test"])


def test_the_module_is_that_of_the_best_epoch(shop):
    run = train(
        *quick(shop, "lightgcn", 12),
        "model.learning_rate=3",
        "model.schedule=constant",
        "length=long",
        "model.negatives=1",
    )
    module = graphcf.load_module(run)
    assert isinstance(module, LightGCN) and result(run)["best_epoch"] < 12
    assert torch.equal(module.encoder.table, weights(run)["encoder.table"])
    curve = [float(row["valid/ndcg@20"]) for row in read_csv(run / "metrics.csv")]
    assert result(run)["valid"]["ndcg@20"] == pytest.approx(max(curve)) != curve[-1]
    assert (module.scorer().items == graphcf.load(run).saved.scorer.items).all()
    with pytest.raises(UserError, match="load_module"):
        LightGCN.load_from_checkpoint(run / "checkpoints/last.ckpt")


def test_the_data_must_be_at_hand_and_unchanged(shop):
    graphcf.fit(frame := pd.read_csv(shop), "ease", out="run")
    with pytest.raises(UserError, match="trained on a frame"):
        graphcf.load_module("run")
    assert graphcf.load_module("run", frame).graph.users == 120
    with pytest.raises(UserError, match="data has changed"):
        graphcf.load_module("run", write_csv("other.csv", frame.to_numpy()[5:].tolist()))
