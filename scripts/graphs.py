"""Generated power-law logs, in multiples of Yelp's size: `graphs.py FILE.csv MULTIPLE`."""

import sys

import numpy as np
import pyarrow as pa
from pyarrow import csv

USERS, ITEMS, EDGES = 31_668, 38_048, 1_237_259


def generated(multiple):
    """Expected degrees follow a Pareto law, and ids carry no locality."""
    rng, columns = np.random.default_rng(0), {}
    for name, count in (("user", round(USERS * multiple)), ("item", round(ITEMS * multiple))):
        weights = rng.permutation(np.arange(1, count + 1) ** -0.5)
        degrees = rng.multinomial(round(EDGES * multiple), weights / weights.sum())
        columns[name] = rng.permutation(np.arange(count, dtype=np.int32).repeat(degrees))
    return pa.table(columns)


def write_graph(path, multiple):
    csv.write_csv(generated(multiple), path)


if __name__ == "__main__":
    write_graph(sys.argv[1], float(sys.argv[2]))
