"""Interactions that look out of place."""

import numpy as np
import pyarrow as pa

from graphcf.evaluation.reliability import held_out_reliability
from graphcf.scoring.store import SavedModel


def audit(saved: SavedModel) -> pa.Table:
    """Columns user, item and reliability for all of a run's interactions, least reliable first."""
    history = saved.wanted
    reliability = held_out_reliability(history)
    order, (users, items) = np.argsort(reliability, kind="stable"), history.tocoo().coords
    columns = {
        "user": pa.array(saved.user_ids).take(users[order]),
        "item": pa.array(saved.item_ids).take(items[order]),
        "reliability": reliability[order],
    }
    return pa.table(columns)
