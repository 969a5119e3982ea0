"""Reading an older release's config. A new setting gets a line here, and no branch elsewhere."""

import copy
from collections.abc import Callable
from typing import Any

Config = dict[str, Any]

CONFIG_FORMAT = 2

# By dotted key: the value that does what graphcf did before it had the setting.
BEFORE: dict[str, Any] = {
    "code": None,
    "ks": [10, 20, 50],
    "metrics": {},
    "trials": None,
    "data.time_of_day": False,
    "data.quantity": None,
    "data.exact_ids": True,
    "data.mixed_files": True,
    "data.keep_all": True,
    "data.rebuys": False,
    "data.span_days": None,
    "data.test_users": None,
    "members": {
        "_target_": "graphcf.training.blending.Members",
        "filter": {"_target_": "graphcf.models.GFCF", "rank": None, "low_pass_weight": 0.3},
        "ease": {"_target_": "graphcf.models.EASE", "ridge": None},
        "most_filter_work": 1e30,
        "most_ease_items": 0,
        "weights": {"model": 0.5, "filter": 0.5},
    },
    "members.filter.pairs_per_vector": None,
    "model.pairs_per_vector": None,
    "model.beta1": 0.9,
    "model.beta2": 0.999,
    "model.l2_factor": 1.0,
    "model.keys": None,
    "model.kmeans_rounds": 10,
    "model.predictor_start": "random",
    "model.uniform_share": 0.0,
    "model.encoder.start": "random",
    "model.encoder.degree_power": 0.0,
    "model.encoder.value_power": 0.0,
}


def _encoder(**settings: Any) -> Config:
    return {"encoder": {"_target_": "graphcf.nn.Encoder"} | settings}


# A config of format 1 could leave a setting to its class. These are the defaults that have changed.
_CONTRAST = {"learning_rate": 0.07, "anchors": 2048} | _encoder()
_NOISY = (
    _CONTRAST
    | {"learning_rate": 0.01, "contrast_weight": 0.03}
    | _encoder(init=0.02, skip_inputs=True)
)
_FORMAT_1_DEFAULTS: dict[str, Config] = {
    "NCL": _CONTRAST
    | {"temperature": 0.05, "structural_weight": 4e-3, "structural_item_weight": 1.0},
    "RGCF": _CONTRAST | _encoder(inputs="structural", normalisation="row", denoising="soft"),
    "BUIR": {"learning_rate": 4e-3, "weight_decay": 5e-6, "momentum": 0.99}
    | _encoder(depth=2, init=0.03),
    "Navip": {"learning_rate": 0.07}
    | _encoder(normalisation="row", weighting="inverse_propensity"),
    "SGL": _CONTRAST | {"contrast_weight": 0.02, "temperature": 0.2},
    "SimGCL": _NOISY | {"noise": 0.1},
    "XSimGCL": _NOISY | {"temperature": 0.15},
    "DirectAU": _CONTRAST | {"learning_rate": 0.01, "l2_weight": None},
    "SampledSoftmax": {"learning_rate": 0.01, "negative_weight": 0.7, "negatives": 2048}
    | _encoder(),
}


def _named_class(part: Config, name: str) -> str | None:
    return str(part.get("_target_")).rpartition(".")[2]


def migrated(stored: Config, giver: Callable[[Config, str], str | None] = _named_class) -> Config:
    """A copy with the settings that it lacks, at the values that its own release had.

    `giver(part, name)` is the class of graphcf's from which a part has that setting's default, if
    any. Comparing configs does not need to know, and so imports no model.
    """
    config = copy.deepcopy({"origin": {"graphcf": "0.1.0", "command": None}} | stored)
    model = config["model"]
    for kind, defaults in _FORMAT_1_DEFAULTS.items() if "format" not in stored else ():
        for name in defaults.keys() - model.keys():
            if giver(model, name) == kind:
                model[name] = copy.deepcopy(defaults[name])
    for key, value in BEFORE.items():
        *groups, name = key.split(".")
        part: Any = config
        for group in groups:
            part = part.get(group) if isinstance(part, dict) else None
        if isinstance(part, dict) and name not in part and (not groups or giver(part, name)):
            part[name] = copy.deepcopy(value)
    return config | {"format": CONFIG_FORMAT}
