"""What makes two configs the same job."""

from collections.abc import Iterator
from typing import Any

from graphcf.runs.migration import Config, migrated

Settings = dict[str, Any]  # by dotted key, with hashable values

_LABELS = {"name", "dataset", "trials"}
_SAME_ROW = "seed", "ks", "metrics"  # These make another job, but not another row of a table.
_BOOKKEEPING = {"format", "origin", "logger", "report", "capture", "search"}
_HARDWARE = {"devices", "num_nodes", "accelerator", "strategy", "enable_progress_bar"}
_TRAINING_DATA = {"batch_size", "steps_per_epoch", "edge_power", "valid_users"}


def separate(config: Config) -> tuple[Settings, Settings]:
    """Return the settings that change what is learnt, and those that decide the split."""
    training: Settings = {}
    split: Settings = {}
    for key, value in leaves(migrated(config)):
        group, name = [*key.split("."), ""][:2]
        if group in {*_LABELS, *_SAME_ROW, *_BOOKKEEPING} or (
            group == "trainer" and name in _HARDWARE
        ):
            continue
        if group == "members" and not config.get("blend"):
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
        training | split | {key: config[key] for key in _SAME_ROW}
        for config in map(migrated, (one, other))
        for training, split in [separate(config)]
    )
    return {key for key in first | second if first.get(key, ...) != second.get(key, ...)}


def with_surroundings(job: Config, now: Config) -> Config:
    """The job, on the hardware and with the logging of another config."""
    trainer = {key: value for key, value in job["trainer"].items() if key not in _HARDWARE}
    trainer |= {key: value for key, value in now["trainer"].items() if key in _HARDWARE}
    data = job["data"] | {"encoding": now["data"].get("encoding")}
    logging = {key: now[key] for key in ("logger", "report", "capture")}
    return job | logging | {"trainer": trainer, "data": data}
