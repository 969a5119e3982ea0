"""A researcher's own models, encoders, samplers, metrics and callbacks."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pytest
import torch
from helpers import communities, plain_trainer, quick, read_csv, result, train, whole_data

import graphcf
from graphcf import UserError
from graphcf.models import NCL, LightGCN
from graphcf.nn import Batch, Encoder
from graphcf.settings import Positive


def test_an_own_step_may_read_any_row_of_the_output():
    graph, rows = whole_data(communities()).graph, torch.tensor([[0], [121], [122], [0]]).int()
    for kind, is_whole in (
        (type("Own", (LightGCN,), {"check": lambda _: None}), True),
        (LightGCN, False),
    ):
        (model := kind()).build(graph)
        assert torch.equal(model.encoder(Batch(rows)).output, model.encoder().output) == is_whole


def test_a_default_needs_no_annotation_and_keeps_its_range():
    class Warm(NCL):
        temperature = 0.2
        encoder = Encoder(width=8)

    assert (Warm().temperature, Warm().encoder.width, NCL().temperature) == (0.2, 8, 0.07)
    assert Warm().encoder is not Warm().encoder
    with pytest.raises(UserError, match="greater than 0"):
        Warm(temperature=0)


def test_annotations_may_be_texts():
    class Own(LightGCN):
        loss: Literal["hinge", "log"] = "hinge"
        margin: Positive = 1
        note: ClassVar[str] = "no setting"

    assert Own(loss="log").loss == "log"
    for wrong in ({"loss": "other"}, {"margin": -1}):
        with pytest.raises(UserError, match="should be"):
            Own(**wrong)


UNQUOTED = """
from typing import TYPE_CHECKING, ClassVar
from graphcf.models import LightGCN
lazy from graphcf.settings import Positive
if TYPE_CHECKING:
    from decimal import Context

class Own(LightGCN):
    context: Context | None = None
    contexts: list[Context] = ()
    shared: ClassVar[Context]
    margin: Positive = 1
"""


def test_an_unquoted_annotation_may_exist_only_for_type_checkers():
    Path("unquoted.py").write_text(UNQUOTED)
    own = ["model._target_=unquoted.Own", "model=lightgcn", "trainer.max_epochs=1"]
    assert result(train(*own, "+model.context=3"))["model"] == "Own"
    with pytest.raises(SystemExit, match="greater than 0"):
        train(*own, "+model.margin=0", run="wrong")


def test_own_negatives_are_used_and_checked():
    class First(LightGCN):
        offset: int = 0

        def draw_negatives(self, users):
            return torch.full_like(users, self.graph.users + self.offset).long()

        def training_step(self, batch):
            self.drawn = set(batch.negatives.tolist())
            return super().training_step(batch)

    plain_trainer(max_steps=1).fit(model := First(), whole_data(communities()))
    assert model.drawn == {120}
    with pytest.raises(UserError, match="item nodes"):
        plain_trainer(max_steps=1).fit(First(offset=80), whole_data(communities()))


PARTS = """
from pathlib import Path
from pytorch_lightning import Callback
from graphcf.evaluation.metrics import Metric
from graphcf.nn import Encoder

class Misses(Metric):
    def __call__(self, hits, k):
        return hits.precision(k) * k - k

class Note(Callback):
    def __init__(self, file):
        self.file = file

    def on_train_end(self, trainer, model):
        Path(self.file).write_text(f"{model.encoder.width} {model.encoder.gain}")

class Gained(Encoder):
    gain: float = 1.0
"""


def test_fit_takes_nested_settings_with_own_parts(shop):
    Path("parts.py").write_text(PARTS)
    settings = {
        "model": {"encoder": {"_target_": "parts.Gained", "gain": 2.5, "width": 8}},
        "trainer": {"max_epochs": 3, "callbacks": [{"_target_": "parts.Note", "file": "a, b.txt"}]},
        "metrics": {"misses": {"_target_": "parts.Misses"}},
        "monitor": "misses@7",
        "length": "long",
        "ks": [100],
    }
    scores = graphcf.fit(shop, "lightgcn", out="run", settings=settings).result
    assert Path("a, b.txt").read_text() == "8 2.5"
    assert scores["test"]["misses@7"] == pytest.approx(7 * scores["test"]["precision@7"] - 7)
    assert scores["test"]["recall@100"] == 1 and "recall@20" in scores["popularity"]
    curve = [float(row["valid/misses@7"]) for row in read_csv("run/metrics.csv")]
    assert curve[scores["best_epoch"] - 1] == max(curve) < 0
    with pytest.raises(UserError, match="no setting"):
        graphcf.fit(shop, settings={"model": {"encoder": {"widht": 8}}})


@pytest.mark.parametrize("monitor", ["ndcg", "ndcg@0", "ndgc@5", "recall@1000000"])
def test_a_monitor_that_means_nothing_is_refused(monitor):
    with pytest.raises(SystemExit, match="monitor"):
        train(f"monitor={monitor}")


def test_any_cutoff_for_a_model_without_training(shop):
    run = train(*quick(shop, "ease"), "monitor=mrr@1")
    with np.load(run / "per_user.npz") as users:
        assert users["precision@1"].mean() == pytest.approx(result(run)["test"]["mrr@1"])
