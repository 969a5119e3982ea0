"""Time graphcf, RecBole and PyG side by side at equal settings: width 64, 3 layers.

python3.11 -m venv PEERS && PEERS/bin/pip install -r scripts/peers.txt
python scripts/benchmark.py PEERS/bin/python

They take turns, each in a fresh process. Cells are medians over the rounds, with their range.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import torch
from measuring import ask, spread, write_for_peers

from graphcf.training import DataModule

_ALL_KEYS = ["model.anchors=4096", "model.keys=null"]
# Ours, RecBole's name, the batch, and what makes the settings equal.
SHARED = [
    ("lightgcn", "LightGCN", 2048, []),
    (
        "ncl",
        "NCL",
        4096,
        [*_ALL_KEYS, "model.prototypes=1000", "model.kmeans_rounds=10", "model.warm_up_epochs=0"],
    ),
    ("sgl", "SGL", 4096, _ALL_KEYS),
    ("bpr_mf", "BPR", 2048, []),
]
_UNITS = {"step": (1000, "ms"), "eval": (1, "s"), "load": (1, "s"), "memory": (1, "GB")}


def one_round(peers, data, folder):
    """Yield each task, the peer, what was measured, and the peer's figures and ours."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    fast_block, slow_block = (30, 10) if device == "cuda" else (6, 1)

    def peer(task, **arguments):
        return ask(peers, "peer_tasks.py", task, folder, device=device, **arguments)

    for model, name, batch, settings in SHARED:
        is_base, block = model == "lightgcn", fast_block if model == "bpr_mf" else slow_block
        arguments = [f"model={model}", f"data={data}", f"data.batch_size={batch}", *settings]
        task = {
            "arguments": [*arguments, "~tuned", "length=long", "model.negatives=1"],
            "block": fast_block,
        }
        own = ask(sys.executable, "our_tasks.py", "time_graphcf", **task, evaluate=is_base)
        theirs = peer("time_recbole", model=name, batch=batch, block=block, evaluate=is_base)
        step = f"{name} step, batch {batch:,}"
        yield step, "RecBole", "step", theirs, own
        if is_base:
            yield step, "PyG", "step", peer("time_pyg", batch=batch, block=slow_block), own
            yield "Rank and score all users", "RecBole", "eval", theirs, own
            yield "Load data, build the graph", "RecBole", "load", theirs, own
        yield f"{name} peak memory", "RecBole", "memory", theirs, own


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("peers", help="the Python of the peers' environment")
    parser.add_argument("--data", default="gowalla")
    parser.add_argument("--rounds", type=int, default=3)
    options, figures = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        write_for_peers(DataModule(preset=options.data).fold, Path(folder))
        for _ in range(options.rounds):
            tasks = one_round(str(Path(options.peers).absolute()), options.data, folder)
            for task, peer, key, *both in tasks:
                factor, unit = _UNITS[key]
                figures[f"{task}, {unit} | {peer}"].append([factor * each[key] for each in both])
    print("| Task | Against | Its cost | graphcf | Ratio |\n|---|---|--:|--:|--:|")
    for name, rounds in figures.items():
        costs = (
            spread(each, ",.0f" if min(each) > 20 else ".2f") for each in zip(*rounds, strict=True)
        )
        ratios = [theirs / own for theirs, own in rounds]
        print(f"| {name} | {' | '.join(costs)} | {spread(ratios, '.1f')} |")


if __name__ == "__main__":
    main()
