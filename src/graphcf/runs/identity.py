"""What makes two configs the same job."""

from collections.abc import Iterator
from typing import Any

from graphcf.runs.migration import Config

Settings = dict[str, Any]  # by dotted key, with hashable values

_LABELS = {"name", "dataset", "trials"}
# These make another job, but not another row of a table.
_SAME_ROW = "seed", "ks", "metrics", "refit"
_BOOKKEEPING = {"format", "origin", "logger", "report", "capture", "search"}
_HARDWARE = {"devices", "num_nodes", "accelerator", "strategy", "enable_progress_bar"}
_TRAINING_DATA = {"batch_size", "steps_per_epoch", "edge_power", "valid_users"}


def separate(config: Config) -> tuple[Settings, Settings]:
    """Return the settings that change what is learnt, and those that decide the split."""
    training: Settings = {}
    split: Settings = {}
    for key, value in leaves(config):
        group, name = [*key.split("."), ""][:2]
        if group in {*_LABELS, *_SAME_ROW, *_BOOKKEEPING} or (
            group == "trainer" and name in _HARDWARE
        ):
            continue
        if group == "members" and not config["blend"]:
            continue
        if key == "data.encoding":  # A wrong one shows in the data's fingerprint.
            continue
        kind = split if group == "data" and name not in _TRAINING_DATA else training
        kind[key] = str(value) if isinstance(value, list) else value
    return training, split


def leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its dotted key."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def differences(one: Config, other: Config) -> set[str]:
    """The keys that keep two configs from being one job. Labels, hardware and logging do not."""
    first, second = (
        training | split | {key: config.get(key) for key in _SAME_ROW}
        for config in (one, other)
        for training, split in [separate(config)]
    )
    return {key for key in first | second if first.get(key, ...) != second.get(key, ...)}


def kept(config: Config, stored: Config, is_named_for_it: bool = False) -> Config:
    """The stored job, if an earlier release began it with this command. Else the config itself.

    A folder that `is_named_for_it` tells the command by its name. The hardware and the logging are
    the config's either way.
    """
    then, now = stored["origin"], config["origin"]
    is_same_command = is_named_for_it or then["command"] == now["command"]
    if then["graphcf"] == now["graphcf"] or not is_same_command or stored["code"] != config["code"]:
        return config
    trainer = {key: value for key, value in stored["trainer"].items() if key not in _HARDWARE}
    trainer |= {key: value for key, value in config["trainer"].items() if key in _HARDWARE}
    data = stored["data"] | {"encoding": config["data"].get("encoding")}
    logging = {key: config[key] for key in ("logger", "report", "capture")}
    return stored | logging | {"trainer": trainer, "data": data}
