"""One rank against two, with gloo and one thread each, on a generated graph of 8 million pairs.

python scripts/ranks.py [--rounds 3] [--runs lightgcn:128 ncl:128 lightgcn:64 ncl:64]

Seconds are `result.json`'s for training, with the graph, the start, validation and checkpoints. A
run is 120 of LightGCN's usual steps, or 80 of NCL's, half of which come after its warm-up.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from graphs import EDGES, write_graph
from measuring import spread

LENGTHS = {
    "lightgcn": "trainer.max_epochs=15",
    "ncl": "trainer.max_epochs=8 model.warm_up_epochs=4",
}
THREADS = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def train(graph, model, width, ranks):
    """The seconds, and each rank's peak memory in GB (on Linux)."""
    settings = f"model={model} model.encoder.width={width} {LENGTHS[model]} trainer.devices={ranks}"
    settings += " trainer.accelerator=cpu data=file data.valid_share=0.01 data.test_share=0"
    settings += " data.valid_users=2000 data.test_users=2000 refit=false"
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "graphcf", "train", *settings.split()]
        command += [f"data.path={graph}", f"hydra.run.dir={run}"]
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        job, peaks = psutil.Popen(command, env=os.environ | THREADS, **quiet), {}
        while job.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for each in job.children() if ranks > 1 else [job]:
                    status = Path(f"/proc/{each.pid}/status").read_text()
                    peaks[each.pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9
            time.sleep(0.5)
        return json.loads(Path(run, "result.json").read_text())["seconds"]["train"], [
            *peaks.values()
        ]


def cell(runs):
    seconds, memory = [each[0] for each in runs], " and ".join(f"{gb:.1f}" for gb in runs[-1][1])
    return f"{spread(seconds, '.0f')} | {memory}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--runs", nargs="+", default=[f"{m}:{w}" for w in (128, 64) for m in LENGTHS]
    )
    options = parser.parse_args()
    print("| Model | Width | One rank, s | GB | Two ranks, s | GB | Ratio |")
    with tempfile.TemporaryDirectory() as scratch:
        write_graph(graph := Path(scratch, "graph.csv"), 8.1e6 / EDGES)
        for model, width in (each.split(":") for each in options.runs):
            rounds = [
                [train(graph, model, width, n) for n in (1, 2)] for _ in range(options.rounds)
            ]
            ratio = statistics.median(one[0] / two[0] for one, two in rounds)
            cells = " | ".join(map(cell, zip(*rounds, strict=True)))
            print(f"| {model} | {width} | {cells} | {ratio:.2f} |", flush=True)
