"""What a search tries: a model's tuned settings first, and then points in its ranges."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from pydantic import ConfigDict, with_config

from graphcf.errors import UserError
from graphcf.experiment.asked import Asked
from graphcf.experiment.build import build, find_target, recipe
from graphcf.experiment.config import CONF, changed, compose, nearest_built_in
from graphcf.experiment.stored import completed
from graphcf.ranks import Ranks
from graphcf.runs.identity import Settings, leaves
from graphcf.runs.migration import Config
from graphcf.settings import checked

log = logging.getLogger(__name__)


@with_config(ConfigDict(extra="forbid", strict=True))
class _Range(TypedDict):
    low: float
    high: float
    log: NotRequired[bool]
    step: NotRequired[float]


def planned(arguments: Sequence[str], command: str) -> tuple[Config, Asked, list[Settings]]:
    """One model's config, with its ranges under `search`, and the changes to try first."""
    config, asked = compose(arguments, command)
    if "search" not in config and (name := _space_for(config, asked)):
        arguments = [*arguments, f"search={name}"]
        config, asked = compose(arguments, command)
    ranges = config.get("search", {})
    # What the user sets is not searched, and neither is a factor that a fixed weight replaces.
    idle = set() if config["model"].get("l2_weight") is None else {"model.l2_factor"}
    space = {key: each for key, each in ranges.items() if key not in asked.typed | idle}
    config = completed(config | {"search": space})
    if Ranks.planned(recipe(config).trainer).count > 1:
        raise UserError("A search runs on one device. Leave out trainer.devices.")
    build(config["model"], "model")  # A wrong setting should not wait for its turn.
    config["search"] = {key: each for key, each in space.items() if _can_vary(config, key, each)}
    return config, asked, _starts(config, asked, arguments) if config["search"] else [{}]


def _can_vary(config: Config, key: str, range_: Any) -> bool:
    """Refuse a range that is miswritten. One that the other settings rule out is left out."""
    try:
        if not (isinstance(range_, list) and range_):
            ends = checked(key, range_, _Range)
            if ends["low"] > ends["high"] or (ends.get("log") and ends["low"] <= 0):
                raise UserError(key)
    except UserError:
        raise UserError(
            f"The search cannot read {key}: {range_}. Give a list of choices, as in [0.2, 0.5], or "
            "a range, as in {low: 0.01, high: 0.3, log: true}."
        ) from None
    if key not in dict(leaves(config)) and not key.startswith("trainer."):
        raise UserError(f"The search names {key}, which is no setting of {config['name']}.")
    values = range_ if isinstance(range_, list) else [range_["low"], range_["high"]]
    return any(is_buildable(changed(config, {key: value})) for value in values)


def is_buildable(config: Config) -> bool:
    with suppress(UserError):
        return bool(build(config["model"], "model"))
    return False


def _space_for(config: Config, asked: Asked) -> str | None:
    """The model's own, or else that of the nearest built-in model that it extends."""
    name = asked.choices["model"]
    if any(Path(folder, f"search/{name}.yaml").exists() for folder in (CONF, "conf")):
        return name
    nearest = nearest_built_in(find_target(config["model"]["_target_"], "model"))
    if not (CONF / f"search/{nearest}.yaml").exists():
        return None
    log.info("There is no conf/search/%s.yaml, so %s's is used.", name, nearest)
    return nearest


def _starts(config: Config, asked: Asked, arguments: Sequence[str]) -> list[Settings]:
    """No change, and then what each tuned file of the model would change. Widths stay."""
    starts: list[Settings] = [{}]
    own, names = dict(leaves(config)), (asked.choices[group] for group in ("model", "search"))
    files = (
        file for name in names for each in asked.folders for file in each.glob(f"tuned/{name}-*")
    )
    for stem in sorted({file.stem for file in files}) if "tuned" not in asked.typed else ():
        other = dict(leaves(compose([*arguments, f"tuned={stem}"])[0]))
        keys = (key for key in other if key.startswith(("model.", "data.", "trainer.")))
        start = {k: other[k] for k in keys if own.get(k) != other[k] and not asked.has_typed(k)}
        start.pop("model.encoder.width", None)
        if start not in starts and is_buildable(changed(config, start)):
            starts.append(start)
    return starts
