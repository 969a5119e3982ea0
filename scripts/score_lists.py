"""Score `graphcf recommend`'s file on a preset's test part, which the runs never see.

python scripts/score_lists.py lastfm model=blend model=ncl model=chebycf
python scripts/score_lists.py yelp "model=blend tuned=blend-yelp" --whole --seeds 3

Each run is trained on files of the other parts, and refitted on both. With `--whole` they are one
file, and nothing is held out. Seconds are for both commands.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from graphcf.training import DataModule

K = 20


def frame(split, matrix):
    users, items = matrix.nonzero()
    ids = np.array(split.user_ids)[users], np.array(split.item_ids)[items]
    return pd.DataFrame({"user": ids[0], "item": ids[1]})


def scores(lists, test):
    """Recall and NDCG, as means over the test's users."""
    hits, totals = lists.merge(test), test.groupby("user").size()
    discounts = 1 / np.log2(np.arange(2, K + 2))
    gains = hits.assign(gain=discounts[hits["rank"] - 1]).groupby("user").gain
    ideal = pd.Series(discounts.cumsum()[totals.clip(upper=K) - 1], totals.index)
    return (gains.size() / totals).sum() / len(totals), (gains.sum() / ideal).sum() / len(totals)


def run(settings, seed, folder, test):
    with tempfile.TemporaryDirectory() as place:
        train = ["train", "data=file", *settings, f"seed={seed}", f"hydra.run.dir={place}"]
        start = time.perf_counter()
        for words in (train, ["recommend", place, "--k", str(K), "--out", "lists.parquet"]):
            command = [sys.executable, "-m", "graphcf", *words]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds = time.perf_counter() - start
    return *scores(pd.read_parquet(folder / "lists.parquet"), test), seconds


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("preset")
    parser.add_argument("runs", nargs="+", help="for each run, its settings")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    split = DataModule(preset=options.preset, valid_share=0 if options.whole else None).fold
    parts = ["data.valid_share=0", "data.test_share=0"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, test = Path(scratch), frame(split, split.test)
        frame(split, split.train).to_parquet(folder / "train.parquet")
        if not options.whole:
            frame(split, split.valid).to_parquet(folder / "valid.parquet")
            parts = ["data.valid_path=valid.parquet"]
        for name in options.runs:
            settings = ["data.path=train.parquet", *parts, *name.split()]
            runs = [run(settings, seed, folder, test) for seed in range(options.seeds)]
            recalls, ndcgs, seconds = zip(*runs, strict=True)
            cells = [
                f"{statistics.mean(values):.4f} ± {np.std(values, ddof=len(values) > 1):.4f}"
                for values in (recalls, ndcgs)
            ]
            times = f"{statistics.median(seconds):.0f} s ({min(seconds):.0f} to {max(seconds):.0f})"
            print(f"| {name} | {' | '.join(cells)} | {times} |", flush=True)


if __name__ == "__main__":
    main()
