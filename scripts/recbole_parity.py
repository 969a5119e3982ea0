"""Show that LightGCN's and NCL's terms, gradients and metrics equal RecBole's on the demo shop.

    python scripts/recbole_parity.py PEERS/bin/python    # see benchmark.py for PEERS

RecBole sums its contrasts where we take means, so its weights are ours over the batch size. Its NCL
regulariser is an unsquared norm, so L2 is compared for LightGCN only. Its padding row adds one key
to the structural contrast, and its k-means is replaced by our clusters.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from measuring import ask, write_for_peers

from graphcf.evaluation.holdout import Holdout
from graphcf.models import NCL, LightGCN
from graphcf.models.ranking import rank_holdout
from graphcf.nn import bpr, kmeans
from graphcf.training import DataModule

BATCH = 1024
METRICS = {name: name for name in ("recall", "ndcg", "precision", "mrr", "map", "hit")}
METRICS |= {"popularity": "averagepopularity", "coverage": "itemcoverage"}
METRICS |= {"gini": "giniindex", "tail_share": "tailpercentage"}


def main(python):
    torch.manual_seed(0)
    data = DataModule(preset="demo", batch_size=BATCH)
    graph, batch = data.graph, next(iter(data.train_dataloader()))
    ncl = NCL(keys=None, temperature=0.1, structural_item_weight=1.5)
    lightgcn = LightGCN(l2_weight=0.01)
    lightgcn.build(graph)
    ncl.build(graph)
    lightgcn.encoder.table = table = ncl.encoder.table
    found = [kmeans(*each) for each in zip(graph.sides(table), ncl.counts, strict=True)]
    ncl.centroids, ncl.clusters = (torch.cat(sides) for sides in zip(*found, strict=True))
    given = {"batch": batch.rows[:3] - torch.tensor([[0], [graph.users], [graph.users]])}
    for side, vectors, (centroids, clusters) in zip(
        ("user", "item"), graph.sides(table), found, strict=True
    ):
        given |= {f"{side}s": vectors.detach(), f"{side}_clusters": clusters}
        given[f"{side}_centroids"] = F.normalize(centroids)
    common = {"metrics": list(METRICS.values()), "topk": [10, 20, 50], "valid_metric": "ndcg@10"}
    common |= {"metric_decimal_place": 9, "tail_ratio": 0.8}
    contrasts = {"ssl_temp": 0.1, "alpha": 1.5, "reg_weight": 0.0, "hyper_layers": 1}
    contrasts |= {
        "ssl_reg": ncl.structural_weight / BATCH,
        "proto_reg": ncl.prototype_weight / BATCH,
    }
    with tempfile.TemporaryDirectory() as folder:
        write_for_peers(data.fold, Path(folder))
        np.savez(Path(folder, "given.npz"), **{name: x.numpy() for name, x in given.items()})
        light, full = (
            ask(
                python, "peer_tasks.py", "recbole_values", folder, model=name, settings=common | own
            )
            for name, own in (
                ("LightGCN", {"reg_weight": 0.01, "require_pow": True}),
                ("NCL", contrasts),
            )
        )

    gaps = []
    for backend, tolerance in (("reference", 1e-3), ("cpu", 1e-2)):
        os.environ["GRAPHCF_OPS"] = backend
        encoding = ncl.encoder(batch, tap=2)
        terms = {
            "LightGCN bpr + l2": lightgcn.training_step(batch),
            "NCL bpr": bpr(encoding.output, batch),
            "NCL structural": ncl.structural(encoding, batch),
            "NCL prototype": ncl.prototype(encoding, batch),
        }
        for (name, ours), (value, gradient) in zip(
            terms.items(), light["terms"] + full["terms"], strict=True
        ):
            own = torch.autograd.grad(ours, table, retain_graph=True)[0]
            theirs = torch.tensor(gradient)
            errors = abs(ours.item() / value - 1), float((own - theirs).norm() / theirs.norm())
            print(
                f"{backend:9} {name:18} value off by {errors[0]:.0e}, gradient by {errors[1]:.0e}"
            )
            gaps.append(max(errors) / tolerance)

    holdout, items = Holdout(data.fold, "test"), graph.items
    scores = holdout.scores(rank_holdout(lightgcn.scorer(), holdout, torch.device("cpu"))).overall
    # RecBole counts its padding item in the catalogue, and orders equally popular items otherwise.
    adjust = {
        "coverage": lambda x: x * items / (items + 1),
        "gini": lambda x: (x * items + 1) / (items + 1),
    }
    for name, theirs in METRICS.items():
        ours = (adjust.get(name, float)(scores[f"{name}@{k}"]) for k in (10, 20, 50))
        gap = max(
            abs(x - light["metrics"][f"{theirs}@{k}"])
            for x, k in zip(ours, (10, 20, 50), strict=True)
        )
        print(f"{name:12} differs by at most {gap:.0e}")
        gaps.append(gap / (5e-3 if name == "tail_share" else 1e-5))
    sys.exit("They differ." if max(gaps) > 1 else print("They agree."))


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).absolute()))
