"""Time every stage, model and command on a generated graph: `stages.py MULTIPLE_OF_YELP`."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import graphcf.experiment

# isort: split
import numpy as np
from measuring import median_seconds, now, peak_gb
from pytorch_lightning import Callback
from scale import write_graph

from graphcf.data.read import read_log
from graphcf.evaluation.holdout import Holdout
from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import compose
from graphcf.nn import kmeans
from graphcf.scoring.scorers import Queries
from graphcf.training import DataModule
from graphcf.training.curves import Curves

TRAINED = "bpr_mf lightgcn navip buir_id buir ncl rgcf sgl simgcl xsimgcl directau softmax"


def show(name, seconds):
    print(f"| {name} | {seconds:.3g} |", flush=True)


@contextmanager
def stage(name):
    start = now()
    yield
    show(name, now() - start)


class ThirdStep(Callback):
    def on_train_batch_start(self, trainer, model, batch, index):
        self.start = now()

    def on_train_batch_end(self, trainer, model, outputs, batch, index):
        if index == 2:
            raise TimeoutError(now() - self.start)


def time_models(path, folder):
    with stage("Read"):
        read_log(path)
    data = DataModule(path=path)
    with stage("Read, merge and split"):
        split = data.parts
    print(f"| Peak memory so far, GB | {peak_gb():.1f} |")
    with stage("Build the graph"):
        _ = data.graph
    with stage("Draw an epoch"):
        next(iter(data.train_dataloader()))
    for name in TRAINED.split():
        config, _ = compose([f"model={name}", "trainer.enable_progress_bar=false"])
        model = build(config["model"], "model")
        try:
            recipe(config).fit(model, data, folder / "none", Curves(), callbacks=[ThirdStep()])
        except TimeoutError as timed:
            show(f"`{name}` step", timed.args[0])
    with stage("k-means, 1,000 clusters a side"):
        for side in data.graph.sides(model.encoder.table):
            kmeans(side, min(1000, len(side)))
    holdout = Holdout(split, "valid", data.valid_users)
    with stage("Validate, 10,000 users"):
        holdout.curves(model.scorer().rank(Queries(holdout.users), holdout.seen, 50).items)


def time_interfaces(path, folder):
    run, settings = folder / "run", {"trainer.max_epochs": 1, "trainer.limit_train_batches": 1}
    with stage("`fit`, one step and a refit of one, with all evaluation"):
        model = graphcf.fit(path, "lightgcn", out=run, settings=settings)
    show("Of that, final validation and test", model.result["seconds"]["eval"])
    with stage("`save`"):
        model.save(folder / "copy")
    with stage("`load`"):
        model = graphcf.load(run)
    users, items = model.saved.user_ids, model.saved.item_ids
    show("`recommend`, one user", median_seconds(lambda: model.recommend(users[0]), 99))
    baskets = np.random.default_rng(0).choice(items, (1000, 20))
    history = {f"new{number}": basket for number, basket in enumerate(baskets)}
    with stage("`recommend`, folding in 1,000 users"):
        model.recommend(history, history=history)
    for command in (
        ["--help"],
        ["recommend", run, "--out", folder / "out.csv"],
        ["similar", run, items[0]],
        ["export", run, "--out", folder / "vectors"],
        ["audit", run, "--out", folder / "out.csv"],
        ["compare", run, "--out", folder / "report"],
    ):
        with stage(f"`graphcf {command[0]}`"):
            subprocess.run(
                [sys.executable, "-m", "graphcf", *command], check=True, capture_output=True
            )


if __name__ == "__main__":
    print("| Stage | Seconds |\n|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        write_graph(file := Path(scratch, "graph.csv"), float(sys.argv[1]))
        time_models(file, Path(scratch))
        time_interfaces(file, Path(scratch))
