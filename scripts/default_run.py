"""Time the default run beside ALS, as whole processes on generated logs.

python scripts/default_run.py ALS/bin/python 1 4 --rounds 3

The numbers are multiples of Yelp's 1.2 million rows. ALS's environment needs implicit and pyarrow.
It reads the same file, fits once and saves its vectors.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import measured, spread

ALS = """
import numpy, pyarrow.csv, scipy.sparse, threadpoolctl
from implicit.cpu.als import AlternatingLeastSquares
log = pyarrow.csv.read_csv("log.csv")
codes = [log[n].combine_chunks().dictionary_encode().indices.to_numpy() for n in ("user", "item")]
train = scipy.sparse.csr_matrix((numpy.ones(len(log), "float32"), codes))
with threadpoolctl.threadpool_limits(1, "blas"):
    model = AlternatingLeastSquares(factors=256, alpha=20, regularization=100, iterations=10)
    model.fit(train, show_progress=False)
model.save("als.npz")
"""


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("als", help="a Python that has implicit")
    parser.add_argument("multiples", nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the first run of each size")
    options, graphcf = parser.parse_args(), [sys.executable, "-m", "graphcf"]
    print("| Size | ALS, s | GB | `train`, s | GB | Time ratio | Memory ratio | Lists | Similar |")
    for multiple in options.multiples:
        with tempfile.TemporaryDirectory() as folder:
            generate = [sys.executable, Path(__file__).resolve().with_name("graphs.py"), "log.csv"]
            subprocess.run([*generate, multiple], cwd=folder, check=True)
            rounds = []
            for run in map(str, range(options.rounds)):
                als = measured([Path(options.als).absolute(), "-c", ALS], folder)
                train = ["train", "data=file", "data.path=log.csv", f"hydra.run.dir=run{run}"]
                ours = measured([*graphcf, *train], folder)
                lists = [
                    measured([*graphcf, command, f"run{run}", "--out", "a.csv"], folder)[0]
                    for command in ("recommend", "similar")
                ]
                rounds.append((*als, *ours, ours[0] / als[0], ours[1] / als[1], *lists))
            if options.keep:
                Path(folder, "run0").move(options.keep / f"run-{multiple}")
        print(
            f"| {multiple} x Yelp |",
            *(f"{spread(each)} |" for each in zip(*rounds, strict=True)),
            flush=True,
        )


if __name__ == "__main__":
    main()
