"""Reading an older release's config. A new setting gets a line here, and no branch elsewhere."""

import copy
from collections.abc import Callable
from typing import Any

Config = dict[str, Any]

CONFIG_FORMAT = 2

# By dotted key: the value that does what graphcf did before it had the setting.
BEFORE: dict[str, Any] = {
    "code": None,
    "data.time_of_day": False,
    "data.quantity": None,
    "data.exact_ids": True,
    "data.mixed_files": True,
    "data.keep_all": True,
    "model.beta1": 0.9,
    "model.beta2": 0.999,
    "model.l2_factor": 1.0,
    "model.keys": None,
    "model.kmeans_rounds": 10,
    "model.predictor_start": "random",
    "model.shared": False,
    "model.encoder.start": "random",
    "model.encoder.degree_power": 0.0,
    "model.encoder.value_power": 0.0,
}


def migrated(stored: Config, takes: Callable[[Config, str], bool] = lambda *_: True) -> Config:
    """A copy with the newer settings added, wherever `takes(part, name)` says that one applies."""
    config = copy.deepcopy({"origin": {"graphcf": "0.1.0", "command": None}} | stored)
    for key, value in BEFORE.items():
        *groups, name = key.split(".")
        part: Any = config
        for group in groups:
            part = part.get(group) if isinstance(part, dict) else None
        if isinstance(part, dict) and name not in part and (not groups or takes(part, name)):
            part[name] = value
    return config | {"format": CONFIG_FORMAT}
