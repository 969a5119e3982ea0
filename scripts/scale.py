"""NCL's step time and peak memory on generated power-law graphs, in multiples of Yelp's size.

python scripts/scale.py [1 10]     # 81 gives 100M edges
python scripts/scale.py --write FILE.csv 10
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from measuring import ask
from pyarrow import csv

USERS, ITEMS, EDGES = 31_668, 38_048, 1_237_259


def write_graph(path, multiple):
    """Expected degrees follow a Pareto law, and ids carry no locality."""
    rng, columns = np.random.default_rng(0), {}
    for name, count in (("user", round(USERS * multiple)), ("item", round(ITEMS * multiple))):
        weights = rng.permutation(np.arange(1, count + 1) ** -0.5)
        degrees = rng.multinomial(round(EDGES * multiple), weights / weights.sum())
        columns[name] = rng.permutation(np.arange(count, dtype=np.int32).repeat(degrees))
    csv.write_csv(pa.table(columns), path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("multiples", nargs="*", type=int, default=[1, 10])
    parser.add_argument("--write", type=Path, help="only write the graph")
    options, first = parser.parse_args(), None
    if options.write:
        sys.exit(write_graph(options.write, options.multiples[-1]))
    for multiple in options.multiples:
        with tempfile.TemporaryDirectory() as scratch:
            write_graph(path := Path(scratch, "graph.csv"), multiple)
            arguments = ["data=file", f"data.path={path}", "model.warm_up_epochs=0"]
            arguments += ["data.valid_share=0", "data.test_share=0", "data.steps_per_epoch=20"]
            result = ask(
                sys.executable, "our_tasks.py", "time_graphcf", arguments=arguments, block=2
            )
        first = first or result["step"]
        print(
            f"{multiple}x: {1000 * result['step']:,.0f} ms a step ({result['step'] / first:.1f}x), "
            f"{result['memory']:.1f} GB, loaded in {result['load']:.1f} s",
            flush=True,
        )
