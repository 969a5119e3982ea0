"""Generated dated logs with tastes, in multiples of Yelp's size: `graphs.py FILE MULTIPLE`.

Each user and item belongs to a group of about a thousand items. A user chooses within their own
group, a second one, or the whole shop. Degrees follow a Pareto law, items have seasons, and ids
carry no locality. FILE ends in .csv or .parquet.
"""

import sys

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

USERS, ITEMS, EDGES = 31_668, 38_048, 1_237_259
_GROUP, _DAYS, _START = 1000, 365, 1_704_067_200


def generated(multiple):
    rng = np.random.default_rng(0)
    users, items, edges = (round(each * multiple) for each in (USERS, ITEMS, EDGES))
    groups, weights = max(items // _GROUP, 1), rng.permutation(np.arange(1, users + 1) ** -0.5)
    user = np.arange(users, dtype=np.int32).repeat(rng.multinomial(edges, weights / weights.sum()))
    user, tastes = rng.permutation(user), rng.integers(groups, size=(users, 2), dtype=np.int32)
    kind, anywhere = rng.random(edges, np.float32), rng.integers(groups, size=edges, dtype=np.int32)
    group = np.where(kind < 0.1, anywhere, tastes[user, (kind < 0.35).astype(np.int8)])
    # Within a group, half of the choices go to a corner of it that is the user's own.
    size, corner = items // groups, rng.integers(items // groups, size=users, dtype=np.int32)
    popular = (size * rng.random(edges, np.float32) ** 2.5).astype(np.int32)
    near = (corner[user] + rng.normal(0, size / 30, edges).astype(np.int32)) % size
    item = group * size + np.where(rng.random(edges, np.float32) < 0.5, popular % size, near)
    item = rng.permutation(items).astype(np.int32)[item]
    day = (rng.uniform(0, _DAYS, items)[item] + rng.normal(0, 70, edges)) % _DAYS
    return pa.table({"user": user, "item": item, "timestamp": (_START + 86_400 * day).astype(int)})


def write_graph(path, multiple):
    write = parquet.write_table if str(path).endswith(".parquet") else csv.write_csv
    write(generated(multiple), path)


if __name__ == "__main__":
    write_graph(sys.argv[1], float(sys.argv[2]))
