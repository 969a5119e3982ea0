"""Rank CiteULike-a's wholly new articles from their titles, beside LightFM.

python3.13 -m venv LFM && LFM/bin/pip install lightfm-next
python scripts/new_items.py LFM/bin/python FOLDER [--text-model NAME] [--trials 8]

FOLDER has train.csv, valid.csv, test.csv and items.csv. LightFM gets graphcf's features. Its
settings are chosen on the validation items after two epochs. The best are then trained for ten,
and its time is that of this one fit, up to the epoch that is best on validation.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, save_npz

import graphcf
from graphcf.training import DataModule

K = 20
LIGHTFM = """
import json, os, sys, time, numpy, scipy.sparse as sparse
from lightfm import LightFM
train, old, *parts = (sparse.csr_matrix(sparse.load_npz(f"{n}.npz")) for n in sys.argv[2:])
epochs, settings = json.loads(sys.argv[1])
model, seconds = LightFM(loss="warp", random_state=0, **settings), 0
threads = int(os.getenv("OMP_NUM_THREADS", os.cpu_count()))
for epoch in range(epochs):
    start = time.perf_counter()
    model.fit_partial(train, item_features=old, num_threads=threads)
    seconds += time.perf_counter() - start
    users, found = model.get_user_representations()[1], []
    for bias, items in map(model.get_item_representations, parts):
        found.append(numpy.argpartition(-(users @ items.T + bias), 20)[:, :20])
    numpy.savez(f"lists{epoch}.npz", *found, seconds=seconds)
"""


def recall(lists, wanted):
    return np.mean([len(items & set(lists[user])) / len(items) for user, items in wanted.items()])


def lightfm(python, folder, parts, trials):
    """The test recall and seconds of the fit that is best on validation."""
    data = DataModule(path=folder / "train.csv", items=folder / "items.csv")
    fold, rng = data.folds.saving, np.random.default_rng(0)
    catalogue, new = fold.items.catalogue, [np.array(sorted(set().union(*part))) for part in parts]
    features = [
        fold.items.featuriser(catalogue.take(catalogue.rows(ids))) for ids in (fold.item_ids, *new)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        for name, matrix in zip("abcd", (csr_array(fold.train, dtype="f"), *features), strict=True):
            save_npz(Path(scratch, f"{name}.npz"), matrix)

        def best_epoch(epochs, settings):
            """Its validation recall, its test recall and its seconds."""
            command = [python, "-c", LIGHTFM, json.dumps([epochs, settings]), *"abcd"]
            subprocess.run(command, cwd=scratch, check=True)
            found = []
            for file in (np.load(Path(scratch, f"lists{n}.npz")) for n in range(epochs)):
                items = (ids[file[f"arr_{n}"]] for n, ids in enumerate(new))
                lists = (dict(zip(fold.user_ids, each, strict=True)) for each in items)
                found.append((*map(recall, lists, parts), float(file["seconds"])))
            print(settings, "validation:", *(f"{each[0]:.3f}" for each in found), flush=True)
            return max(found)

        tries = [
            {
                "no_components": int(rng.choice([32, 64, 128])),
                "learning_rate": round(10 ** rng.uniform(-1.7, -0.7), 3),
                "item_alpha": float(rng.choice([0, 1e-7, 1e-6])),
            }
            for _ in range(trials)
        ]
        return best_epoch(10, max(tries, key=lambda each: best_epoch(2, each)[0]))[1:]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("lightfm", help="a Python that has LightFM")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--text-model")
    parser.add_argument("--trials", type=int, default=8)
    options = parser.parse_args()
    train, valid, test = (
        pd.read_csv(options.folder / f"{n}.csv", dtype=str) for n in ("train", "valid", "test")
    )
    parts = [
        part[part.user.isin(train.user)].groupby("user").item.agg(set) for part in (valid, test)
    ]
    settings = {"data.valid_share": 0, "data.test_share": 0, "data.text_model": options.text_model}
    graphcf.fit(train[:500], "popularity")  # Imports are not timed on either side.
    start = time.perf_counter()
    model = graphcf.fit(train, items=options.folder / "items.csv", settings=settings)
    seconds = time.perf_counter() - start
    lists = (
        model.recommend(parts[1].index, K, allow=set(test.item))
        .to_pandas()
        .groupby("user")
        .item.agg(list)
    )
    print(f"graphcf: recall@{K} {recall(lists, parts[1]):.4f} in {seconds:.1f} s", flush=True)
    if options.trials:
        found = lightfm(
            str(Path(options.lightfm).absolute()), options.folder, parts, options.trials
        )
        print(f"LightFM: recall@{K} {found[0]:.4f} in {found[1]:.1f} s")


if __name__ == "__main__":
    main()
