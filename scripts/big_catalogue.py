"""Publish a model with a large generated catalogue, and time requests with rules.

python scripts/big_catalogue.py [--items 1000000] [--rounds 3]

The model is the default for a log of a tenth of Yelp's size, so nearly all the items are new.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import chdir

import numpy as np
import pyarrow as pa
from graphs import ITEMS, write_graph
from measuring import measured, spread
from pyarrow import csv

import graphcf

_WORDS, _TOPICS, _BRANDS = 50_000, 200, 2000


def catalogue(count):
    """Titles of eight made-up words, of which half are common in the item's category."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (_WORDS, 7), np.uint8)
    words, topics = letters.view("S7")[:, 0].astype(str), rng.integers(_TOPICS, size=count)
    picks = (_WORDS * rng.random((count, 8)) ** 3).astype(int)
    picks[:, :4] = 100 * topics[:, None] + picks[:, :4] % 100
    columns = {
        "item": np.arange(count),
        "title": list(map(" ".join, words[picks].tolist())),
        "category": words[topics],
        "brand": words[rng.integers(_BRANDS, size=count)],
        "in_stock": np.where(rng.random(count) < 0.8, "yes", "no"),
    }
    return pa.table(columns)


def milliseconds(call, users):
    call(users[0])
    times = []
    for user in users:
        start = time.perf_counter()
        call(user)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options, command = parser.parse_args(), [sys.executable, "-m", "graphcf"]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_graph("log.csv", 0.1)
        csv.write_csv(items := catalogue(options.items), "today.csv")
        csv.write_csv(items[: round(ITEMS / 10)], "items.csv")
        train = "train data=file data.path=log.csv data.items=items.csv hydra.run.dir=run"
        measured([*command, *train.split()], folder)
        rules = "--items today.csv --where in_stock=yes --most-per brand=2"
        for name, more in (("plain", ""), ("live", rules)):
            rounds = [
                measured([*command, "publish", "run", f"{name}{n}", *more.split()], folder)
                for n in range(options.rounds)
            ]
            seconds, memory = map(spread, zip(*rounds, strict=True))
            print(f"publish {more}: {seconds} s, {memory} GB", flush=True)
        model, start = graphcf.load("live0"), time.perf_counter()
        model.warm_up()
        print(f"Warming up: {time.perf_counter() - start:.1f} s")
        users, own = model.saved.user_ids[:200], {"category": items["category"][0].as_py()}
        calls = {
            "the stored rules": model.recommend,
            "a category of its own too": lambda user: model.recommend(user, where=own),
        }
        for name, call in calls.items():
            print(f"A request with {name}: {milliseconds(call, users):.2f} ms")


if __name__ == "__main__":
    main()
