"""What makes two configs the same job."""

from collections.abc import Iterator
from typing import Any

Config = dict[str, Any]
Settings = dict[str, Any]  # by dotted key, with hashable values

_IDENTITY = {"name", "dataset", "seed"}
_BOOKKEEPING = {"logger", "report", "capture", "search"}
_HARDWARE = {"devices", "num_nodes", "accelerator", "strategy", "enable_progress_bar"}
_TRAINING_DATA = {"batch_size", "steps_per_epoch", "edge_power", "valid_users"}


def separate(config: dict[str, Any]) -> tuple[Settings, Settings]:
    """Return the settings that change what is learnt, and those that decide the split."""
    training: Settings = {}
    split: Settings = {}
    for path, value in _leaves(config):
        group, name = (*path, "")[:2]
        if group in _IDENTITY | _BOOKKEEPING or (group == "trainer" and name in _HARDWARE):
            continue
        kind = split if group == "data" and name not in _TRAINING_DATA else training
        kind[".".join(path)] = value
    return training, split


def _leaves(tree: dict[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, *above, str(key))
        else:
            yield (*above, str(key)), str(value) if isinstance(value, list) else value


def same_job(one: Config, other: Config) -> bool:
    """Hardware and logging may differ."""
    return separate(one) == separate(other) and all(one[k] == other[k] for k in ("name", "seed"))
