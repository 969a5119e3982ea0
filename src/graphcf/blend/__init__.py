"""The blend: a weighted sum of signals. docs/methods/blend.md lists them."""

# These may not be lazy: each registers a kind that a stored model can name.
from graphcf.blend.events import Events, GoalPopularity
from graphcf.blend.inputs import Ask, Lesson
from graphcf.blend.links import GoalNeighbours, Linked, Neighbours, Together
from graphcf.blend.members import Members
from graphcf.blend.older import BlendScorer
from graphcf.blend.order import Latest, Near, Next
from graphcf.blend.repeats import Bought, BoughtLately, TimesBought
from graphcf.blend.sales import Age, Lone, Popularity, Rarity, Sales
from graphcf.blend.scorer import MixScorer
from graphcf.blend.signal import ItemValues, Signal
from graphcf.blend.tastes import LastItems, Model, RecentItems
from graphcf.blend.text import Text
from graphcf.blend.whole import Member

__all__ = [
    "Age",
    "Ask",
    "BlendScorer",
    "Bought",
    "BoughtLately",
    "Events",
    "GoalNeighbours",
    "GoalPopularity",
    "ItemValues",
    "LastItems",
    "Latest",
    "Lesson",
    "Linked",
    "Lone",
    "Member",
    "Members",
    "MixScorer",
    "Model",
    "Near",
    "Neighbours",
    "Next",
    "Popularity",
    "Rarity",
    "RecentItems",
    "Sales",
    "Signal",
    "Text",
    "TimesBought",
    "Together",
]
