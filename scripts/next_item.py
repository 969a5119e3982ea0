"""Score the default run's lists on what users do next, outside graphcf.

python scripts/next_item.py last Beauty.txt [--items Beauty_items.csv]
python scripts/next_item.py events taobao/events.csv taobao/test.csv
python scripts/next_item.py news deskdrop/events.csv 2016-05-11 2016-06-08
python scripts/next_item.py baskets RETAIL_FOLDER 2011-10-03
"""

import argparse
import time

import numpy as np
import pandas as pd
from next_month import K, retail, scores

import graphcf

DAY = pd.Timedelta(days=1)


def lists(model, users):
    return model.recommend(list(users), K).to_pandas().groupby("user").item.agg(list)


def show(name, values):
    print(f"{name:28}", "precision {:.4f}  recall {:.4f}  NDCG {:.4f}".format(*values))


def last(file, items=None):
    """Each line's last item, from a run on the others."""
    with open(file) as stream:  # noqa: PTH123
        lines = [line.split() for line in stream]
    log = pd.DataFrame([(u, i) for u, *own in lines for i in own[:-1]], columns=["user", "item"])
    start = time.perf_counter()
    model = graphcf.fit(log, items=items, settings={"data.ordered": True})
    wanted = {user: {own[-1]} for user, *own in lines}
    show(f"graphcf, in {time.perf_counter() - start:.0f} s", scores(lists(model, wanted), wanted))


def events(file, test):
    wanted = pd.read_csv(test, dtype=str).groupby("user").item.agg(set)
    show("graphcf", scores(lists(graphcf.fit(file), wanted.index), wanted))


def news(file, *days):
    """Each day's reads that are new to a known user, from a run up to the night before."""
    log = pd.read_csv(file, dtype=str)
    times, user, item = pd.to_datetime(log.timestamp.astype(int), unit="s"), "personId", "contentId"
    ours, theirs = [], []
    for day in map(pd.Timestamp, days):
        own = log[times < day].groupby(user)[item].agg(set)
        today = log[times.between(day, day + DAY, "left") & log[user].isin(own.index)]
        wanted = (chosen := today.groupby(user)[item].agg(set)) - own[chosen.index]
        wanted = wanted[wanted.map(len) > 0]
        yesterday = log[times.between(day - DAY, day, "left")].drop_duplicates([user, item])
        most_read = yesterday[item].value_counts().index
        plain = {u: [i for i in most_read if i not in own[u]][:K] for u in wanted.index}
        ours.append(scores(lists(graphcf.fit(log[times < day]), wanted.index), wanted))
        theirs.append(scores(plain, wanted))
    show("graphcf", np.mean(ours, axis=0))
    show("yesterday's most read", np.mean(theirs, axis=0))


def baskets(folder, day):
    """Three random items of each known customer's order of 8 or more in the week after."""
    (log, view, fees), day, rng = retail(folder), pd.Timestamp(day), np.random.default_rng(0)
    view, is_before = view.assign(order=log.InvoiceNo), (view.day < day).to_numpy()
    own = view[view.counts & is_before].groupby("user").item.agg(set)
    model = graphcf.fit(log[is_before])
    week, rows = view[view.counts & view.day.between(day, day + 7 * DAY, "left")], []

    def precision(user, basket, wanted, block=(), **options):
        found = model.recommend(user, K, basket={user: basket}, block=[*fees, *block], **options)
        return len(wanted.intersection(found["item"].to_pylist())) / K if wanted else np.nan

    for (_, user), items in week[week.user.isin(own.index)].groupby(["order", "user"]).item:
        if len(items := rng.permutation(sorted(set(items))).tolist()) >= 8:
            basket, rest, new = items[:3], set(items[3:]), set(items[3:]) - own[user]
            rebuys = precision(user, basket, rest, repeats="mixed"), precision("?", basket, rest)
            rows.append(
                (*rebuys, precision(user, basket, new), precision("?", basket, new, own[user]))
            )
    text = "With re-buys {:.4f}, basket alone {:.4f}. New to the user {:.4f}, basket alone {:.4f}."
    print(f"{len(rows)} orders.", text.format(*np.nanmean(rows, axis=0)))


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (last, events, news, baskets)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=tasks)
    parser.add_argument("arguments", nargs="+")
    parser.add_argument("--items", default=argparse.SUPPRESS)
    options = vars(parser.parse_args())
    tasks[options.pop("task")](*options.pop("arguments"), **options)
