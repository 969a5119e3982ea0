"""A synthetic shop, so that everything can be tried without a download."""

from dataclasses import replace

import numpy as np

from graphcf.data.log import Log

_SHELVES = {
    "Camping": "tent,stove,lantern,hammock,sleeping bag",
    "Baking": "whisk,cake tin,rolling pin,sieve,piping bag",
    "Cycling": "helmet,pump,saddle,pannier,lock",
    "Garden": "trowel,hose,shears,planter,rake",
    "Coffee": "grinder,kettle,filter,mug,scale",
    "Painting": "easel,brush,palette,canvas,sketchbook",
    "Running": "shoes,socks,vest,bottle,watch",
    "Fishing": "rod,reel,net,lure,waders",
    "Guitar": "strings,capo,strap,tuner,stand",
    "Dog": "leash,bowl,bed,collar,ball",
    "Sewing": "needles,thread,scissors,thimble,pins",
    "Yoga": "mat,block,bolster,blanket,wheel",
}
_RANGES = ["basic", "budget", "compact", "classic", "travel", "eco", "deluxe", "pro"]
_CUSTOMERS = 2000
_NEW_YEAR_2024, _YEAR = 1_704_067_200, 365 * 86_400


def demo_shop() -> Log:
    """Each customer has two hobbies and a price level. Some products sell better than others."""
    rng = np.random.default_rng(0)
    products = sorted(
        (f"{hobby} {thing} ({label})", shelf, level)
        for shelf, (hobby, things) in enumerate(_SHELVES.items())
        for thing in things.split(",")
        for level, label in enumerate(_RANGES)
    )
    names, shelves, levels = zip(*products, strict=True)
    hobbies = rng.integers(len(_SHELVES), size=(_CUSTOMERS, 2, 1))
    budgets = rng.uniform(0, len(_RANGES) - 1, size=(_CUSTOMERS, 1))
    appeal = 4.5 * (hobbies == np.array(shelves)).any(axis=1) - 0.6 * abs(budgets - levels)
    appeal += rng.normal(0, 0.7, len(names)) + rng.gumbel(size=appeal.shape)
    baskets = 5 + rng.geometric(0.1, size=(_CUSTOMERS, 1))
    users, items = ((-appeal).argsort(axis=1).argsort(axis=1) < baskets).nonzero()
    customers = [f"customer-{number + 1:04}" for number in range(_CUSTOMERS)]
    log = Log(users.astype(np.int32), items.astype(np.int32), customers, list(names))
    return replace(log, times=_NEW_YEAR_2024 + _YEAR * rng.random(len(users)))
