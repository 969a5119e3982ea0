"""Hold a tenth of ML-100K's users out of training, and fold them in from half their history."""

import sys

import numpy as np
from scipy.sparse import csr_array

import graphcf
from graphcf.evaluation.metrics import Hits
from graphcf.training import DataModule

pairs, rng = DataModule(preset="ml100k").folds.pairs, np.random.default_rng(0)
shape = pairs.history.shape
new_users = np.sort(rng.choice(shape[0], shape[0] // 10, replace=False))
is_new, is_given = np.isin(pairs.users, new_users), rng.random(len(pairs)) < 0.5
train, given, hidden = (
    csr_array((np.ones(rows.sum()), (pairs.users[rows], pairs.items[rows])), shape=shape)
    for rows in (~is_new, is_new & is_given, is_new & ~is_given)
)

print("| Model | Recall@20 | NDCG@20 |\n|---|--:|--:|")
for model in sys.argv[1:] or ["popularity", "ncl", "rgcf", "buir", "navip", "ease"]:
    recommender = graphcf.fit(train, model, settings={"trainer.enable_progress_bar": False})
    items = recommender.recommend(new_users, k=20, history=given)["item"].to_pylist()
    hits = Hits(np.array(items, int).reshape(-1, 20), hidden[new_users])
    print(f"| `{model}` | {hits.recall(20).mean():.3f} | {hits.ndcg(20).mean():.3f} |", flush=True)
