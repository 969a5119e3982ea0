"""Time graphcf, RecBole and PyG side by side at equal settings: width 64, 3 layers.

python -m venv PEERS && PEERS/bin/pip install -r scripts/peers.txt
python scripts/benchmark.py PEERS/bin/python
"""

import argparse
import sys
import tempfile
from pathlib import Path

import torch
from measuring import ask, write_for_peers

from graphcf.data.dataset import Dataset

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
# One anchor leaves RGCF's InfoNCE out.
OURS_ALONE = {"rgcf": ["model.anchors=1"], "buir": ["model.encoder.depth=3"], "navip": []}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("peers", help="the Python of the peers' environment")
    parser.add_argument("--data", default="gowalla")
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    fast_block, slow_block = (30, 10) if device == "cuda" else (12, 1)

    def ours(model, batch, settings, block=fast_block, evaluate=False, env=None):
        arguments = [
            f"model={model}",
            f"data={options.data}",
            "~tuned",
            "length=long",
            f"data.batch_size={batch}",
            *settings,
        ]
        task = {"arguments": arguments, "block": block, "evaluate": evaluate}
        return ask(sys.executable, "our_tasks.py", "time_graphcf", env=env, **task)

    def show(name, peer, theirs, own, unit="ms"):
        factor = 1000 if unit == "ms" else 1
        digits = 1 if unit == "ms" else 2
        cells = f"{factor * theirs:,.{digits}f} {unit}", f"{factor * own:,.{digits}f} {unit}"
        print(f"| {name} | {peer} | {cells[0]} | {cells[1]} | {theirs / own:.1f}x |", flush=True)

    print(f"{options.data} on {device}, {torch.get_num_threads()} threads\n")
    print("| Task | Against | Its cost | graphcf | Ratio |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        write_for_peers(Dataset(preset=options.data).parts, Path(folder))

        def peer(task, **arguments):
            python = str(Path(options.peers).absolute())
            return ask(python, "peer_tasks.py", task, folder, device=device, **arguments)

        for model, name, batch, settings in SHARED:
            is_base, block = model == "lightgcn", fast_block if model == "bpr_mf" else slow_block
            own = ours(model, batch, settings, evaluate=is_base)
            theirs = peer("time_recbole", model=name, batch=batch, block=block, evaluate=is_base)
            show(f"{name} step, batch {batch:,}", "RecBole", theirs["step"], own["step"])
            show(f"{name} peak memory", "RecBole", theirs["memory"], own["memory"], "GB")
            if is_base:
                pyg = peer("time_pyg", batch=batch, block=slow_block)
                show(f"{name} step, batch {batch:,}", "PyG, CSR", pyg["step"], own["step"])
                show(
                    f"{name} step, batch {batch:,}",
                    "6 full products + Adam",
                    own["floor"],
                    own["step"],
                )
                show("Rank and score all users", "RecBole", theirs["eval"], own["eval"])
                show("Load data, build the graph", "RecBole", theirs["load"], own["load"])
    # These ratios are near 1, so the models take turns and each counts with its best round.
    turns = [*OURS_ALONE.items(), ("lightgcn", [])]
    rounds = [{model: ours(model, 2048, own)["step"] for model, own in turns} for _ in range(3)]
    best = {model: min(each[model] for each in rounds) for model, _ in turns}
    for model, settings in OURS_ALONE.items():
        plain = ours(model, 2048, settings, 3, env={"GRAPHCF_OPS": "reference"})
        show(f"{model} step, batch 2,048", "our plain-torch ops", plain["step"], best[model])
    costs = (f"{model} {best[model] / best['lightgcn']:.2f}" for model in OURS_ALONE)
    print("\nIn LightGCN steps:", ", ".join(costs))


if __name__ == "__main__":
    main()
