"""The blend: a weighted sum of signals. docs/methods/blend.md lists them."""

# These may not be lazy: each registers a kind that a stored model can name.
from graphcf.blend.members import Members
from graphcf.blend.older import BlendScorer
from graphcf.blend.repeats import Bought, BoughtLately, TimesBought
from graphcf.blend.sales import Popularity, Rarity, Sales
from graphcf.blend.scorer import MixScorer
from graphcf.blend.signal import Ask, ItemValues, Lesson, Signal
from graphcf.blend.tastes import Model, RecentItems
from graphcf.blend.whole import Member

__all__ = [
    "Ask",
    "BlendScorer",
    "Bought",
    "BoughtLately",
    "ItemValues",
    "Lesson",
    "Member",
    "Members",
    "MixScorer",
    "Model",
    "Popularity",
    "Rarity",
    "RecentItems",
    "Sales",
    "Signal",
    "TimesBought",
]
