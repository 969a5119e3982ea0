"""Train on a dated log up to a day, and score `graphcf recommend`'s file on the next 30 days.

python scripts/next_month.py retail FOLDER 2011-04-01 2011-06-01 --als ALS/bin/python
python scripts/next_month.py ml100k u.data 1998-03-24 --undated

FOLDER holds Online Retail's CSV files. graphcf is only run as a command, with no settings but
`--rebuys`. `--undated` adds a run that ignores the dates. The users who count were seen before the
day, and chose something after it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

K = 10
ALS = """
import sys, numpy, scipy.sparse, threadpoolctl
from implicit.cpu.als import AlternatingLeastSquares
users, items = numpy.load("pairs.npy")
train = scipy.sparse.csr_matrix((numpy.ones(len(users), "float32"), (users, items)))
with threadpoolctl.threadpool_limits(1, "blas"):
    model = AlternatingLeastSquares(int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3]),
                                    random_state=0)
    model.fit(train, show_progress=False)
    lists, _ = model.recommend(numpy.arange(train.shape[0]), train, 10, sys.argv[4] == "False")
numpy.save("lists.npy", lists)
"""
# Factors, regularisation and alpha. The first are implicit's defaults.
ALS_SETTINGS = (100, 0.01, 1), (32, 10, 1), (64, 100, 5), (256, 100, 20)


def retail(folder):
    """The log as exported, and its user, item, day and whether a row is a real purchase."""
    log = pd.concat(pd.read_csv(f, dtype=str) for f in sorted(Path(folder).glob("*.csv")))
    is_product = log.StockCode.str[0].str.isdigit()  # Postage and fees start with a letter.
    view = {
        "user": log.CustomerID.str.removesuffix(".0"),
        "item": log.StockCode,
        "day": pd.to_datetime(log.InvoiceDate),
        "counts": is_product & log.CustomerID.notna() & (log.Quantity.astype(int) > 0),
    }
    return log, pd.DataFrame(view), sorted(set(log.StockCode[~is_product]))


def ml100k(file):
    log = pd.read_csv(file, sep="\t", names=["user", "item", "rating", "timestamp"], dtype=str)
    days = pd.to_datetime(log.timestamp.astype(int), unit="s")
    return log, log.assign(day=days, counts=log.rating.astype(int) >= 3), []


def ours(log, blocked, rebuys, folder, settings=""):
    folder.mkdir()
    log.to_csv(folder / "log.csv", index=False)
    (folder / "block.txt").write_text("\n".join(blocked))
    train = "train data=file data.path=log.csv hydra.run.dir=run" + " data.rebuys=true" * rebuys
    train += settings
    seconds = []
    for command in (train, "recommend run --out lists.csv" + " --block block.txt" * bool(blocked)):
        start, words = time.perf_counter(), [sys.executable, "-m", "graphcf", *command.split()]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    printed = json.loads((folder / "run/result.json").read_text())["test"][f"recall@{K}"]
    lists = pd.read_csv(folder / "lists.csv", dtype=str).groupby("user").item.agg(list)
    return lists, f"printed recall {printed:.3f}; trained in {seconds[0]:.1f} s"


def als(python, before, settings, rebuys, folder):
    pairs = before[["user", "item"]].drop_duplicates()
    (users, user_ids), (items, item_ids) = pairs.user.factorize(), pairs.item.factorize()
    np.save(folder / "pairs.npy", [users, items])
    subprocess.run([python, "-c", ALS, *map(str, (*settings, rebuys))], cwd=folder, check=True)
    return dict(zip(user_ids, item_ids.to_numpy()[np.load(folder / "lists.npy")], strict=True))


def scores(lists, wanted):
    """Precision, recall and NDCG."""
    discounts, rows = 1 / np.log2(np.arange(2, K + 2)), []
    for user, items in wanted.items():
        hits = np.flatnonzero([item in items for item in lists[user]])
        ndcg = discounts[hits].sum() / discounts[: len(items)].sum()
        rows.append((len(hits) / K, len(hits) / len(items), ndcg))
    return tuple(np.mean(rows, axis=0))


def month(options, log, view, blocked, day, folder):
    before, span = view[view.counts & (view.day < day)], pd.Timedelta(days=30)
    after = view[view.counts & view.day.between(day, day + span, inclusive="left")]
    own = before.groupby("user").item.agg(set)
    wanted = after[after.user.isin(own.index)].groupby("user").item.agg(set)
    if not options.rebuys:
        wanted = wanted - own[wanted.index]
        wanted = wanted[wanted.map(len) > 0]
    lists, note = ours(log[view.day < day], blocked, options.rebuys, folder / "dated")
    recent = before[before.day >= day - span].item.value_counts().index
    best_sellers = {
        user: [item for item in recent[:1000] if options.rebuys or item not in own[user]][:K]
        for user in wanted.index
    }
    rows = {"graphcf": scores(lists, wanted), "recent best-sellers": scores(best_sellers, wanted)}
    if options.undated:
        given = log[view.day < day], blocked, options.rebuys, folder / "undated"
        rows["graphcf without dates"] = scores(ours(*given, " data.time=false")[0], wanted)
    if options.als:
        python = str(Path(options.als).absolute())
        found = (als(python, before, each, options.rebuys, folder) for each in ALS_SETTINGS)
        tries = [scores(each, wanted) for each in found]
        rows |= {"ALS": tries[0], "ALS, best in hindsight": max(tries)}
    if options.rebuys:
        days = before.groupby(["user", "item"]).day.agg(["nunique", "max"])
        again = days.sort_values(["nunique", "max"], ascending=False).reset_index()
        rows["buy it again"] = scores(again.groupby("user").item.agg(lambda x: [*x][:K]), wanted)
    print(f"From {day:%Y-%m-%d}, {len(wanted)} users ({note})")
    for name, values in rows.items():
        print(f"  {name:24}", "precision {:.4f}  recall {:.4f}  NDCG {:.4f}".format(*values))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--als", help="a Python that has implicit")
    parser.add_argument("kind", choices=["retail", "ml100k"])
    parser.add_argument("path")
    parser.add_argument("days", nargs="+", type=pd.Timestamp)
    parser.add_argument("--rebuys", action="store_true")
    parser.add_argument("--undated", action="store_true")
    options = parser.parse_args()
    data = {"retail": retail, "ml100k": ml100k}[options.kind](options.path)
    for day in options.days:
        with tempfile.TemporaryDirectory() as scratch:
            month(options, *data, day, Path(scratch))


if __name__ == "__main__":
    main()
