"""How much of the exact top 10 a blend's lists hold, under several limits: `agreement.py RUN`.

The exact lists come from the same model, with every item scored by every signal.
"""

import sys
from dataclasses import replace

import numpy as np

import graphcf
from graphcf.scoring import index

USERS, K = 300, 10


def answers(model, length):
    """By the name of a request, the pairs that it gives."""
    rng, saved = np.random.default_rng(0), model.saved
    items, train = rng.permutation(saved.item_ids), saved.scorer.train
    users = rng.choice(saved.user_ids, USERS, replace=False)
    longest = np.array(saved.user_ids)[np.argsort(np.diff(train.indptr))[-USERS // 3 :]]
    tables = {
        "no limit": model.recommend(users, length),
        "allow a tenth": model.recommend(users, length, allow=items[::10]),
        "allow a hundredth": model.recommend(users, length, allow=items[::100]),
        "allow a thousandth": model.recommend(users, length, allow=items[::1000]),
        "block half": model.recommend(users, length, block=items[::2]),
        "the longest histories": model.recommend(longest, length),
        "similar": model.similar(items[:USERS], length),
    }
    return {
        name: {(row.get("user") or row["query"], row["item"]) for row in top(table)}
        for name, table in tables.items()
    }


def top(table):
    return (row for row in table.to_pylist() if row["rank"] <= K)


if __name__ == "__main__":
    model = graphcf.load(sys.argv[1])
    found = answers(model, K)
    index.FEWEST_ITEMS = np.inf
    scorer = replace(model.saved.scorer, shortlist=None)
    # The net corrects the best of the plain sum, so the exact lists start from many.
    exhaustive = answers(graphcf.Recommender(replace(model.saved, scorer=scorer)), 1000)
    for name, exact in exhaustive.items():
        share = len(found[name] & exact) / len(exact)
        print(f"| {name} | {share:.1%} | {len(found[name]):,} of {len(exact):,} places filled |")
