"""`audience` against the most active customers: `audience.py FOLDER [--rebuys]`.

FOLDER holds Online Retail. The default model is trained before 2011-11-10. The products are 40
drawn from the 400 best-sellers of the month before, and a hit is a customer who first buys one in
the 30 days after. All lists leave out those who have it. With `--rebuys`, those stay in and count.
"""

import sys

import numpy as np
import pandas as pd
from next_month import retail

import graphcf

K, SPAN = 100, pd.Timedelta(days=30)

log, view, _ = retail(sys.argv[1])
day, rebuys = pd.Timestamp("2011-11-10"), "--rebuys" in sys.argv
model = graphcf.fit(log[view.day < day], settings={"data.rebuys": rebuys})
before = view[view.counts & (view.day < day)]
after = view[view.counts & view.day.between(day, day + SPAN, inclusive="left")]
recent = before[before.day >= day - SPAN]
activities = {
    "most products": before.groupby("user").item.nunique(),
    "most rows": before.user.value_counts(),
    "most rows in the last 90 days": before[before.day >= day - 3 * SPAN].user.value_counts(),
}
rows = []
for item in np.random.default_rng(0).choice(recent.item.value_counts().index[:400], 40, False):
    owners = set() if rebuys else set(before.user[before.item == item])
    buyers = set(after.user[after.item == item]) - owners
    lists = {"audience": model.audience(item, K)["user"].to_pylist()}
    for name, counts in activities.items():
        lists[name] = counts.drop(owners, errors="ignore").nlargest(K).index
    rows.append({name: len(buyers.intersection(users)) / K for name, users in lists.items()})
print(f"Precision@{K}", pd.DataFrame(rows).mean().round(4).to_string(), sep="\n")
