"""Time graphcf's runs against implicit's ALS. They take turns, each in a fresh process.

python3.13 -m venv ALS && ALS/bin/pip install implicit==0.7.3
python scripts/time_to_answer.py ALS/bin/python model=ncl "model=gf_cf model.rank=128"

A run may name other data than ALS's. Round n has seed n. Seconds are for fitting, from the split in
memory to a model that can rank, and ours include building the graph, validation and checkpoints.
Both sides are scored by graphcf. `--recbole PEERS/bin/python` adds RecBole's scores after some
minutes of training, from one round, and `--picture FILE` draws accuracy against time.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import ENV, ask, spread, write_for_peers
from scipy.sparse import save_npz

from graphcf.evaluation.holdout import Holdout
from graphcf.reports.charts import Chart, Series
from graphcf.reports.drawing import Painter, save
from graphcf.reports.grouping import Score
from graphcf.scoring import DotScorer, Queries
from graphcf.training import DataModule

MARKS = 15, 60, 180  # seconds
ALS = """
import sys, time, numpy, scipy.sparse, threadpoolctl
from implicit.cpu.als import AlternatingLeastSquares
train = scipy.sparse.csr_matrix(scipy.sparse.load_npz("train.npz"), dtype="float32")
with threadpoolctl.threadpool_limits(1, "blas"):  # as implicit asks
    model = AlternatingLeastSquares(
        factors=256, alpha=20, regularization=100, iterations=10, random_state=int(sys.argv[1])
    )
    start = time.perf_counter()
    model.fit(train, show_progress=False)
    seconds = time.perf_counter() - start
numpy.savez("als.npz", users=model.user_factors, items=model.item_factors, seconds=seconds)
"""


def als(python, split, seed, folder):
    subprocess.run([python, "-c", ALS, str(seed)], cwd=folder, env=ENV, check=True)
    fitted, holdout = np.load(folder / "als.npz"), Holdout(split, "test")
    scorer = DotScorer(split.train, fitted["users"], fitted["items"])
    scores = holdout.curves(scorer.rank(Queries(holdout.users), holdout.seen, 50).items)
    return {"test": scores, "seconds": {"train": float(fitted["seconds"]), "eval": None}}


def ours(settings, seed):
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "graphcf", "train", *settings, f"seed={seed}"]
        done = subprocess.run(
            [*command, f"hydra.run.dir={run}"], env=ENV, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        return json.loads(Path(run, "result.json").read_text())


def row(name, results, yardstick):
    cells = []
    for metric in ("recall@20", "ndcg@20"):
        values = [each["test"][metric] for each in results]
        deviation = f" ± {statistics.stdev(values):.4f}" if len(values) > 1 else ""
        cells.append(f"{statistics.mean(values):.4f}{deviation}")
    fits, ranking = ([each["seconds"][part] for each in results] for part in ("train", "eval"))
    cells.append(spread(fits, ".1f"))
    cells.append(f"{statistics.median(fits) / yardstick:.2f}")
    cells.append("" if None in ranking else f"{statistics.median(ranking):.1f}")
    return f"| {name} | {' | '.join(cells)} |"


def recbole(python, split):
    """By model, the seconds of training and the test's recall@20 at each mark."""
    with tempfile.TemporaryDirectory() as folder:
        write_for_peers(split, Path(folder))
        task = python, "peer_tasks.py", "recbole_curve", folder
        return {f"RecBole {m}": ask(*task, model=m, marks=MARKS) for m in ("LightGCN", "BPR")}


def draw(results, curves, data, file):
    def point(runs):
        seconds = statistics.median(each["seconds"]["train"] for each in runs)
        return seconds, statistics.mean(each["test"]["recall@20"] for each in runs)

    points = {
        "implicit ALS" if name == "ALS" else f"graphcf {name.partition('=')[2]}": [point(runs)]
        for name, runs in results.items()
    }
    series = [
        Series(name, name, [x for x, _ in own], [Score(y, None) for _, y in own])
        for name, own in (points | curves).items()
    ]
    chart = Chart("time", "sweep", "Seconds of training", f"Recall@20 on {data}", "", series)
    save(lambda: Painter(each.identity for each in series).draw(chart), file)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("als", help="a Python that has implicit")
    parser.add_argument("runs", nargs="+", help="for each run, its settings")
    parser.add_argument("--data", default="yelp")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--recbole", type=Path, help="a Python that has RecBole")
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    split, python = DataModule(preset=options.data).fold, str(Path(options.als).absolute())
    results = {name: [] for name in ("ALS", *options.runs)}
    # This compiles and caches the kernels, those for large tables too.
    ours(["model=ncl", "blend=auto", "model.encoder.width=256", "trainer.max_epochs=1"], 0)
    with tempfile.TemporaryDirectory() as scratch:
        save_npz(Path(scratch, "train.npz"), split.train)
        for seed in range(options.rounds):
            results["ALS"].append(als(python, split, seed, Path(scratch)))
            for name in options.runs:
                results[name].append(ours([f"data={options.data}", *name.split()], seed))
            print(f"Round {seed + 1} is done.", file=sys.stderr, flush=True)
    yardstick = statistics.median(each["seconds"]["train"] for each in results["ALS"])
    print("| Run | Recall@20 | NDCG@20 | Seconds to fit | In ALS fits | Seconds to score |")
    print("|---|---|---|--:|--:|--:|")
    for name, each in results.items():
        print(row(name, each, yardstick), flush=True)
    curves = recbole(str(options.recbole.absolute()), split) if options.recbole else {}
    for name, points in curves.items():
        print(f"{name}:", ", ".join(f"{recall:.4f} after {at:.0f} s" for at, recall in points))
    if options.picture:
        draw(results, curves, options.data.capitalize(), options.picture)


if __name__ == "__main__":
    main()
