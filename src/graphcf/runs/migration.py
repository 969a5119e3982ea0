"""Reading an older release's config. Each format has one step, and no other file knows of them."""

import copy
from collections.abc import Callable
from typing import Any

Config = dict[str, Any]
Ancestor = Callable[[Config, str], str | None]

CONFIG_FORMAT = 3


def named_class(part: Config, setting: str) -> str | None:
    return str(part.get("_target_")).rpartition(".")[2]


def migrated(stored: Config, ancestor: Ancestor = named_class) -> Config:
    """The config that does today what the stored one did in its own release.

    `ancestor(part, setting)` names the class of graphcf's from which a part has that setting.
    Reports import no model, so they go by the part's own name.
    """
    config, version = copy.deepcopy(stored), stored.get("format", 1)
    if version < 2:
        _from_format_1(config, ancestor)
    if version < 3:
        _from_format_2(config, ancestor)
    return config | {"format": CONFIG_FORMAT}


def migrated_best(stored: Config) -> Config:
    """The same for a study's best settings, which had no `format` before 3."""
    return migrated({"format": 2 if "trials" in stored else 1} | stored)


def _from_format_1(config: Config, ancestor: Ancestor) -> None:
    """It lacks the settings that came later, and could leave others to their classes."""
    config["data"] = _DATA_1 | config["data"]
    config.setdefault("origin", {"graphcf": "0.1.0", "command": None})
    config.setdefault("code", None)
    _fill(config["model"], ancestor)
    if isinstance(encoder := config["model"].get("encoder"), dict):
        _fill(encoder, ancestor)


def _fill(part: Config, ancestor: Ancestor) -> None:
    for kind, settings in _CLASSES_1.items():
        for name in settings.keys() - part.keys():
            if ancestor(part, name) == kind:
                part[name] = copy.deepcopy(settings[name])


def _from_format_2(config: Config, ancestor: Ancestor) -> None:
    """It has `members` for any model, names no signal, and reads dates only for some splits.

    Some settings came while it was current, so it may lack those.
    """
    config |= copy.deepcopy(_TOP_2) | config | {"data": _DATA_2 | config["data"]}
    data, members, blend = config["data"], config["members"], config.get("blend")
    data |= {"rules": 2, "time_format": None, "ordered": False, "items": None, "text_model": None}
    data |= {"event": False, "goal": None, "kinds": {}, "order": False}
    if "encoder" in config["model"] or ancestor(config["model"], "negatives") == "Model":
        config["model"].setdefault("negatives", 1)
    is_open = not any(map(data.get, ("split", "valid_path", "test_path", "train_share")))
    is_open &= {data.get("valid_share"), data.get("test_share")} <= {None, 0, 0.1}
    if not (is_open or data.get("preset") or data.get("split") in _BY_TIME_2):
        data["span_days"] = None
    config["report"] = {"ours": None} | config.get("report", {})
    if not blend:
        config |= {"blend": 0, "members": None}
        return
    first = {"_target_": "graphcf.blend.Members", "model": _signal("Model", never_negative=True)}
    if blend == "auto":
        config["members"] = first | members | first | copy.deepcopy(_SIGNALS_2) | _EXACT_2
        return
    weights = {"model": round(1 - blend, 9), "filter": blend}
    fixed = {"weights": weights, "most_filter_work": 1e30, "most_ease_items": 0}
    config |= {
        "blend": "fixed",
        "members": first | {"filter": members["filter"]} | fixed | _EXACT_2,
    }


def _signal(name: str, **settings: float) -> Config:
    return {
        "_target_": f"graphcf.blend.{name}",
        "prior": 0.0,
        "never_negative": False,
        "basket_prior": None,
    } | settings


def _encoder(**settings: Any) -> Config:
    return {"encoder": {"_target_": "graphcf.nn.Encoder"} | settings}


_BY_TIME_2 = "last_span", "leave_last_out", "time"
_SIGNALS_2 = {
    "popularity": _signal("Popularity", rare_share=0.0),
    "recent_sales": _signal("Sales", half_life=0.7, floor=0.1, repeats=True),
    "latest_sales": _signal("Sales", half_life=0.15, floor=0.1, repeats=True),
    **dict.fromkeys(["neighbours", "rarity", "age", "last_items", "next", "near", "two_hops"]),
    **dict.fromkeys(["latest", "event", "goal_neighbours", "goal_popularity", "together", "text"]),
    "lone": None,
    "recent_items": _signal("RecentItems", half_life=0.5, never_negative=True),
    "bought": _signal("Bought"),
    "times_bought": _signal("TimesBought"),
    "bought_lately": _signal("BoughtLately", half_life=3.0),
}
_EXACT_2 = {"shortlist": None, "net": False, "later_share": None, "most_spans": 1}
_DATA_2 = {"rebuys": False, "span_days": None, "test_users": None}
_TOP_2: Config = {
    "ks": [10, 20, 50],
    "metrics": {},
    "trials": None,
    "members": {
        "filter": {
            "_target_": "graphcf.models.GFCF",
            "rank": None,
            "pairs_per_vector": None,
            "low_pass_weight": 0.3,
        },
        "ease": {"_target_": "graphcf.models.EASE", "ridge": None},
        "most_filter_work": 1e30,
        "most_ease_items": 0,
        "weights": {"model": 0.5, "filter": 0.5},
    },
}
_DATA_1: Config = {
    "time_of_day": False,
    "quantity": None,
    "exact_ids": True,
    "mixed_files": True,
    "keep_all": True,
}
_TRAINED: Config = {"beta1": 0.9, "beta2": 0.999, "l2_factor": 1.0}
_CONTRAST = _TRAINED | {"learning_rate": 0.07, "anchors": 2048} | _encoder()
_NOISY = _CONTRAST | {"learning_rate": 0.01, "contrast_weight": 0.03}
_NOISY |= _encoder(init=0.02, skip_inputs=True)
_CLASSES_1: dict[str, Config] = {
    "Encoder": {"start": "random", "degree_power": 0.0, "value_power": 0.0},
    "GFCF": {"pairs_per_vector": None},
    "Model": _TRAINED,
    "LightGCN": _TRAINED | {"learning_rate": 0.07} | _encoder(),
    "NCL": _CONTRAST
    | {"temperature": 0.05, "structural_weight": 4e-3, "structural_item_weight": 1.0}
    | {"keys": None, "kmeans_rounds": 10, "warm_up_epochs": 10},
    "RGCF": _CONTRAST
    | {"keys": None, "diversity_weight": 4.1e-3, "temperature": 0.2}
    | _encoder(inputs="structural", normalisation="row", denoising="soft"),
    "BUIR": _TRAINED
    | {"learning_rate": 4e-3, "weight_decay": 5e-6, "momentum": 0.99, "predictor_start": "random"}
    | _encoder(depth=2, init=0.03),
    "Navip": _TRAINED
    | {"learning_rate": 0.07}
    | _encoder(normalisation="row", weighting="inverse_propensity"),
    "SGL": _CONTRAST | {"contrast_weight": 0.02, "temperature": 0.2, "keys": None},
    "SimGCL": _NOISY | {"noise": 0.1, "temperature": 0.2},
    "XSimGCL": _NOISY | {"noise": 0.2, "temperature": 0.15},
    "DirectAU": _CONTRAST | {"learning_rate": 0.01, "l2_weight": None},
    "SampledSoftmax": _TRAINED
    | {"learning_rate": 0.01, "negative_weight": 0.7, "negatives": 2048, "uniform_share": 0.0}
    | _encoder(),
}
