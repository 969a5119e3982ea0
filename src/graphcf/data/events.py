"""What each kind of event says: a goal such as a purchase, some interest, or neither."""

import logging
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from graphcf.data.account import Tally
from graphcf.data.log import GOAL, REMOVED, Log
from graphcf.data.reading import Reading, Role, SettledReading
from graphcf.errors import UserError, suggest

log = logging.getLogger(__name__)

_MOST_KINDS = 50
# The first that fits counts: a cancelled order is no order, and a checkout page no purchase.
_WORDS: tuple[tuple[Role, str], ...] = (
    ("removal", r"remov|delet|abandon|(^| )un(like|fav|follow|save|subscribe|book|wish|cart)"),
    ("refund", r"refund|return|cancel|chargeback|dislike|thumbs? ?down|not interested"),
    ("ignored", r"impression|(item )?list$|search|skip|scroll"),
    ("interest", r"view|click|cart|basket|wish|(begin|start|initiate) ?checkout|checkout start"),
    ("goal", r"purchas|buy|bought|order|transaction|checkout|paid|sale|sold|book(ing|ed)|convers"),
    (
        "interest",
        r"^(pv|ipv|atc)$|fav|like|bookmark|comment|follow|share|collect|save|detail|visit",
    ),
    ("interest", r"read|watch|play|listen|download|select|open|rat(e|ing)|review|bag"),
)
_TAKEN_AS: dict[Role, str] = {
    "goal": "predicted",
    "interest": "a sign of interest, which hides nothing",
    "removal": "no sign of interest",
    "refund": "a return",
    "ignored": "left out",
}


def usual_role(name: str) -> Role | None:
    words = re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", name)).strip()
    if re.search("wish ?list", words) and not re.search(_WORDS[0][1], words):
        return "interest"
    return next((role for role, pattern in _WORDS if re.search(pattern, words)), None)


def roles(read: Log, reading: Reading, tally: Tally) -> dict[str, Role]:
    """The role of each of the log's kinds of event, with a line in the account for each."""
    named = [] if reading.goal is None else np.atleast_1d(reading.goal).tolist()
    given: dict[str, Role] = {str(name).lower(): role for name, role in reading.kinds.items()}
    given |= {str(name).lower(): "goal" for name in named}
    if read.events is None or len(read.event_names) > _MOST_KINDS:
        if given or reading.event:
            raise UserError(f"No column holds up to {_MOST_KINDS} kinds of event. Set data.event.")
        return {}
    counts = np.bincount(read.events, minlength=len(read.event_names))
    rows = {name: int(count) for name, count in zip(read.event_names, counts, strict=True) if count}
    for name in given.keys() - rows.keys():
        raise UserError(
            f"No event is of the kind '{name}'.{suggest(name, rows)} "
            f"The kinds are: {', '.join(rows)}."
        )
    usual = {name: usual_role(name) for name in rows}
    found = {
        name: "interest" if named and role == "goal" else role for name, role in usual.items()
    } | given
    has_goal = "goal" in found.values()
    settled: dict[str, Role] = {}
    for name, role in found.items():
        is_goal = not has_goal and role in ("interest", None)
        settled[name] = "goal" if is_goal else role or "ignored"
        tally(rows[name], f"'{name}' events: {_TAKEN_AS[settled[name]]}")
    if (unplaced := [name for name, role in found.items() if role is None]) and len(rows) > 1:
        log.warning(
            "What do the events %s mean? Name the kinds to predict, as in data.goal=[a,b], or give "
            "one a role, as in +data.kinds.a=interest (or goal, removal, refund, ignored).",
            ", ".join(f"'{name}'" for name in unplaced),
        )
    return settled


def interests(kinds: Mapping[str, Role]) -> list[str]:
    """The kinds of interest. Their codes count from 1."""
    return sorted(name for name, role in kinds.items() if role == "interest")


def with_kinds(read: Log, reading: SettledReading) -> Log:
    """Each row with the code of its kind. A refund becomes a negative quantity of the goal."""
    if read.events is None or len(read.event_names) > _MOST_KINDS or not len(read.events):
        return read
    known = interests(reading.kinds)
    otherwise: Role = "ignored" if reading.kinds else "goal"
    found = [reading.kinds.get(name) or usual_role(name) or otherwise for name in read.event_names]
    # A later file may have a kind of interest that the model's log had not.
    codes = [
        {"interest": 1 + [*known, name].index(name), "removal": REMOVED}.get(role, GOAL)
        for name, role in zip(read.event_names, found, strict=True)
    ]
    is_refund, is_ignored = (
        (np.array(found) == each)[read.events] for each in ("refund", "ignored")
    )
    if is_refund.any():
        sizes = np.ones(len(is_refund), np.float32) if read.quantities is None else read.quantities
        read = replace(
            read, quantities=np.where(is_refund, -abs(np.nan_to_num(sizes, nan=1)), sizes)
        )
    read = replace(
        read, kinds=np.array(codes, np.int8)[read.events] if any(codes) else None, events=None
    )
    return read[~is_ignored] if is_ignored.any() else read
