"""Time what users call, on the command line, in Python and over HTTP, on a generated log.

python scripts/stages.py MULTIPLE_OF_YELP [KEY=VALUE ...] [--rounds 3] [--only recommend audit]

The model is the default for a file, with any settings given. A command's seconds include its
start-up and its output file. Python's are for a model that is loaded, and leave a table in memory.
The first row is the one run that makes the model. `--without train` times no more of those.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from contextlib import chdir

import numpy as np
import pyarrow as pa
import yaml
from graphs import generated
from measuring import median_seconds, spread
from pyarrow import csv
from serving import measured, served

import graphcf

TRAIN = "train data=file data.path=log.csv"
RULES = {"where": {"in_stock": "yes"}, "most_per": {"brand_id": 1}}


def write_inputs(multiple):
    """The log, a catalogue, and rows for some of the users and for 1,000 new ones."""
    rng, rows = np.random.default_rng(1), generated(multiple)
    users, items = (rows[name].unique().to_numpy() for name in ("user", "item"))
    csv.write_csv(rows, "log.csv")
    brands, stock = rng.integers(50, size=len(items)), rng.choice(["yes", "no"], len(items))
    csv.write_csv(pa.table({"item": items, "brand_id": brands, "in_stock": stock}), "items.csv")
    for name, who, each in (
        ("later", users[::10], 5),
        ("new", users.max() + 1 + np.arange(1000), 20),
        ("shortlist", users[::10], 100),
        ("baskets", users[:1000], 3),
    ):
        columns = {"user": who.repeat(each), "item": rng.choice(items, len(who) * each)}
        csv.write_csv(pa.table(columns), f"{name}.csv")
    return [str(each) for each in users[:1000]], [str(each) for each in items[:100]]


def fit(settings):
    values = {key: yaml.safe_load(text) for key, text in (each.split("=") for each in settings)}
    graphcf.fit("log.csv", values.pop("model", "blend"), settings=values)


def tasks(users, items, settings):
    """By name: a command's arguments, and the same call on a loaded model."""
    few, new = " ".join(users), [*{row["user"] for row in csv.read_csv("new.csv").to_pylist()}]
    return {
        "train": (" ".join([TRAIN, *settings]), lambda _: fit(settings)),
        "recommend, everyone": ("recommend run --out out.csv", lambda m: m.recommend()),
        "recommend, one user": (
            f"recommend run --user {users[0]}",
            lambda m: m.recommend(users[0]),
        ),
        "recommend, 1,000 new users": (
            f"recommend run --history new.csv --user {' '.join(map(str, new))}",
            lambda m: m.recommend(new, history="new.csv"),
        ),
        "recommend, 1,000 explained": (
            f"recommend run --explain --user {few}",
            lambda m: m.recommend(users, explain=True),
        ),
        "recommend, 1,000 baskets": (
            "recommend run --basket baskets.csv",
            lambda m: m.recommend(basket="baskets.csv"),
        ),
        "recommend, 1,000 under rules": (
            "recommend run --items items.csv --where in_stock=yes --most-per brand_id=1 "
            f"--user {few}",
            lambda m: m.recommend(users, items="items.csv", **RULES),
        ),
        "recommend, among candidates": (
            "recommend run --candidates shortlist.csv --out out.csv",
            lambda m: m.recommend(candidates="shortlist.csv"),
        ),
        "similar, every item": ("similar run --out out.csv", lambda m: m.similar()),
        "audience": (f"audience run {items[0]}", lambda m: m.audience(items[0])),
        "evaluate, later rows": ("evaluate run later.csv", lambda m: m.evaluate("later.csv")),
        "evaluate, the test part": ("evaluate run", lambda _: graphcf.evaluate("run")),
        "publish": ("publish run live", lambda _: graphcf.publish("run", "live")),
        "export": ("export run --out vectors", lambda m: m.export("vectors")),
        "export --split": (
            "export run --split --out parts",
            lambda _: graphcf.export_split("run", "parts"),
        ),
        "audit": ("audit run --out out.csv", None),
    }


def time_requests(users, items):
    graphcf.publish("run", "live", items="items.csv")
    requests = {
        "A user": {},
        "A new user with 20 items": {"user": "new", "history": items[:20]},
        "Explained": {"explain": True},
        "A basket of three": {"basket": items[:3]},
        "Under rules": RULES,
        "Among 100 candidates": {"candidates": items},
    }
    print("\n| Request | Median, ms | p99, ms |\n|---|--:|--:|")
    with served("live") as port:
        for name, fields in requests.items():
            _, median, slowest = measured(port, users, 1, fields)
            print(f"| {name} | {median:.1f} | {slowest:.1f} |", flush=True)


def command(*arguments):
    words = [sys.executable, "-m", "graphcf", *arguments]
    if (done := subprocess.run(words, capture_output=True, text=True)).returncode:
        sys.exit(done.stderr)


def timed(function, *arguments):
    return median_seconds(lambda: function(*arguments), 1)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("multiple", type=float)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], help="the tasks that start so")
    parser.add_argument("--without", nargs="+", default=[], help="not those that start so")
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        ids = write_inputs(options.multiple)
        seconds = timed(command, *TRAIN.split(), *options.settings, "hydra.run.dir=run")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
        model = graphcf.load("run")
        model.warm_up()
        parts = ", ".join(f"{name} {each:.3g}" for name, each in model.result["seconds"].items())
        print("| Task | Command | Python |\n|---|--:|--:|")
        print(f"| first run ({parts}; {peak:.1f} GB) | {seconds:.3g} | |", flush=True)

        def is_wanted(name):
            return name.startswith(tuple(options.only)) and not name.startswith(
                tuple(options.without)
            )

        for name, (line, call) in tasks(*ids, options.settings).items():
            if is_wanted(name):
                rounds = range(options.rounds)
                by_command = spread([timed(command, *line.split()) for _ in rounds])
                by_call = spread([timed(call, model) for _ in rounds]) if call else ""
                print(f"| {name} | {by_command} | {by_call} |", flush=True)
        if is_wanted("serve"):
            time_requests(*ids)


if __name__ == "__main__":
    main()
