"""What holds for every file in conf/model, and for every objective on every encoder."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    MODELS,
    TRAINED,
    cli,
    communities,
    plain_trainer,
    quick,
    read_csv,
    result,
    train,
    whole_data,
)
from omegaconf import OmegaConf
from pytorch_lightning import Callback

import graphcf
from graphcf import models
from graphcf.errors import UserError
from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import changed, compose
from graphcf.nn import Encoder, info_nce
from graphcf.training import DataModule
from graphcf.training.curves import Curves

OBJECTIVES = [
    "lightgcn",
    "ncl",
    "rgcf",
    "buir",
    "navip",
    "sgl",
    "simgcl",
    "xsimgcl",
    "directau",
    "softmax",
]
ENCODERS = {
    "plain": "inputs=table normalisation=symmetric denoising=none weighting=none",
    "rgcf": "inputs=structural normalisation=row denoising=soft",
    "navip": "normalisation=row weighting=inverse_propensity weight_in_training=false",
    "rgcf+navip": "inputs=structural normalisation=row denoising=hard weighting=inverse_propensity",
    "held_out": "denoising=soft reliability=held_out width=10",
}
DEVICES = [
    "cpu",
    pytest.param(
        "cuda",
        marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")],
    ),
]


def files(run):
    return {file.name: file.read_bytes() for file in Path(run, "model").iterdir()}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", MODELS)
def test_learns_logs_saves_recommends_and_folds_in(model, device, shop):
    run = train(*quick(shop, model, epochs=40), f"trainer.accelerator={device}")
    scores, rows = result(run), read_csv(run / "metrics.csv")
    assert float(rows[-1]["valid/ndcg@20"]) > 0
    if scores["steps"]:
        terms = [
            float(v) for k, v in rows[-1].items() if k.startswith("train/") and k != "train/loss"
        ]
        assert terms and sum(terms) == pytest.approx(float(rows[-1]["train/loss"]), abs=1e-5)
    with np.load(run / "per_user.npz") as per_user:
        assert per_user["ndcg@20"].mean() == pytest.approx(scores["test"]["ndcg@20"])
    recommender = graphcf.load(run)
    lists = recommender.recommend(k=3).to_pylist()
    assert len(lists) == 360 and not {(r["user"], r["item"]) for r in lists} & {
        tuple(r.values()) for r in read_csv(shop)
    }
    new = recommender.recommend("new", k=5, history={"new": ["i1", "i5", "i9", "i13"]}).to_pylist()
    assert len(new) == 5 and len(recommender.similar("i1", 5)) == 5
    if model != "popularity":
        assert scores["test"]["recall@20"] > 2 * scores["popularity"]["recall@20"]
        assert sum(int(row["item"][1:]) % 4 == 1 for row in new) >= 4


@pytest.mark.parametrize("model", MODELS)
def test_a_seed_gives_identical_weights_and_leaves_the_split_alone(model, shop):
    one, again, other = (
        train(*quick(shop, model, 2), f"seed={s}", run=f"run{n}") for n, s in enumerate((1, 1, 2))
    )
    assert files(one) == files(again)
    assert result(one)["data"] == result(other)["data"]
    assert (files(one) != files(other)) == bool(result(one)["steps"])


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_any_objective_on_any_encoder(objective, shop):
    """Each encoder must change what is learnt."""
    settings, scores = compose(quick(shop, objective, epochs=2))[0], set()
    for encoder in ENCODERS.values():
        chosen = OmegaConf.from_dotlist(encoder.split())
        config = changed(settings, {f"model.encoder.{key}": each for key, each in chosen.items()})
        model, data = build(config["model"], "model"), build(config["data"], "data")
        lists = recipe(config).fit(model, data, Path(f"{len(scores)}.ckpt"), Curves()).scorer
        assert np.isfinite(lists.items).all()
        scores.add(lists.items.tobytes())
    assert len(scores) == len(ENCODERS)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("model=ncl model.encoder.depth=1", "structural contrast needs propagation to layer 2"),
        ("model=ncl model.structural_layer=1", "must be even"),
        ("model=bpr_mf model.encoder.denoising=soft", "denoising.*needs propagation"),
        ("model=navip model.encoder.depth=0", "Weighting edges"),
        ("model=buir model.encoder.depth=0", "Dropping neighbours"),
        ("model=sgl model.encoder.depth=0", "edge dropout"),
        ("model=lightgcn model.encoder.threshold=0.5", "does nothing without denoising"),
    ],
)
def test_a_meaningless_mix_is_refused(arguments, reason):
    with pytest.raises(SystemExit, match=reason):
        cli("train", *arguments.split())
    assert not list(Path("outputs").iterdir())


@pytest.mark.parametrize(
    "model", [name for name in MODELS if name not in ("bpr_mf", "buir_id", "blend")]
)
def test_configs_list_the_constructors_defaults(model):
    config, _ = compose([f"model={model}", "~tuned"])

    def defaults(instance):
        values = {f.name: getattr(instance, f.name) for f in dataclasses.fields(instance)}
        return {k: defaults(v) if dataclasses.is_dataclass(v) else v for k, v in values.items()}

    def listed(node):
        return {
            k: listed(v) if isinstance(v, dict) else v for k, v in node.items() if k != "_target_"
        }

    assert listed(config["model"]) == defaults(type(build(config["model"], "model"))())
    plain, data = defaults(DataModule(preset="demo")), listed(config["data"])
    if config["name"] in TRAINED:
        plain |= build(config["model"], "model").batches._asdict()
        assert data == plain


def test_a_plain_trainer_gets_the_batches_that_the_command_line_gives():
    plain_trainer(max_epochs=1, limit_val_batches=0).fit(
        model := models.NCL(), DataModule(preset="demo")
    )
    assert model.global_step == result(train("trainer.max_epochs=1"))["steps"] == 10


@pytest.mark.parametrize("kind", [models.NCL, models.BUIR, models.EASE])
def test_a_plain_trainer_fits_and_tests(kind, shop):
    model, data, trainer = kind(), DataModule(path=shop), plain_trainer(max_epochs=12)
    trainer.fit(model, data)
    assert trainer.test(model, data, verbose=False)[0]["test/recall@20"] > 0.7


def test_buirs_target_moves_once_for_each_optimiser_step_and_does_not_collapse():
    class Watch(Callback):
        steps, before = 0, None

        def on_train_batch_start(self, trainer, model, *_):
            if self.before is not None:
                moved = 0.9 * self.before + 0.1 * model.encoder.table
                assert torch.allclose(
                    model.target,
                    moved if trainer.global_step > self.steps else self.before,
                    atol=1e-7,
                )
            self.steps, self.before = trainer.global_step, model.target.clone()

    torch.manual_seed(0)
    model, data, watch = models.BUIR(momentum=0.9), whole_data(communities(groups=2)), Watch()
    plain_trainer(max_epochs=10, accumulate_grad_batches=2, callbacks=[watch]).fit(model, data)
    scorer, split = model.scorer(), data.fold
    same = np.array(split.user_ids, int)[:, None] % 2 == np.array(split.item_ids, int) % 2
    scores = scorer.users @ scorer.items.T
    assert watch.steps > 50 and all(
        row[own].min() > row[~own].max() for row, own in zip(scores, same, strict=True)
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: models.NCL(temperature=0.005, warm_up_epochs=0),
        lambda: models.RGCF(
            encoder=Encoder(inputs="structural", normalisation="row", denoising="soft", threshold=1)
        ),
        lambda: models.SGL(dropout=0.99),
    ],
)
def test_extremes_stay_finite(make):
    model, trainer = make(), plain_trainer(max_epochs=2)
    trainer.fit(model, whole_data(communities(20, 12)))
    assert (
        model.encoder.table.isfinite().all() and trainer.callback_metrics["train/loss"].isfinite()
    )


def test_a_zero_vector_has_a_finite_contrast():
    x = torch.cat([torch.zeros(1, 4), torch.randn(3, 4)]).requires_grad_()
    info_nce(x, x, torch.arange(4), 0.005).backward()
    assert x.grad.isfinite().all()


def test_a_non_finite_term_is_named():
    class Broken(models.LightGCN):
        def training_step(self, batch):
            size = self.encoder.table.square().sum()
            return self.total(fine=size, culprit=size * (torch.inf if self.global_step else 1))

    with pytest.raises(UserError, match="'culprit' is not finite in epoch 1"):
        plain_trainer(max_epochs=2).fit(Broken(), whole_data(communities()))


def test_more_prototypes_than_nodes(caplog):
    model = models.NCL(prototypes=2000, warm_up_epochs=0)
    plain_trainer(max_epochs=1).fit(model, whole_data(communities(3, 9, 3, 1, 0)))
    assert len(model.centroids) == 12 and "lowered to 3 for users and 9 for items" in caplog.text
