"""From arguments to a plain, resolved config."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from graphcf.errors import UserError, suggest

Config = dict[str, Any]

_PACKAGED = Path(__file__).parents[1] / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"
PATHS = ("path", "valid_path", "test_path")
_TEXT = re.compile(
    r"(\+*(?:data\.(?:\w*path|user|item|rating|time|propensity)|resume|hydra\.(?:run|sweep)\.dir))=(.+)"
)


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _job_folder(overrides: str) -> str:
    words = (each.rpartition("=") for each in overrides.split(","))
    short = "_".join(f"{key.rpartition('.')[2]}={Path(value).name}" for key, _, value in words)
    return (
        re.sub(r"[^\w.-]+", "-", short, flags=re.ASCII)[-100:].lstrip(".-")
        + f"_{digest(overrides)}"
    )


def _gpu_count() -> int:
    import torch

    return max(torch.cuda.device_count(), 1)


OmegaConf.register_new_resolver("graphcf.token", lambda: secrets.token_hex(3), use_cache=True)
OmegaConf.register_new_resolver("graphcf.job_folder", _job_folder)
OmegaConf.register_new_resolver("graphcf.gpu_count", _gpu_count)


def for_hydra(arguments: Sequence[str], sweep: bool = False) -> list[str]:
    """Quote paths and column names, which Hydra's grammar would refuse or turn into numbers."""
    result = []
    for argument in arguments:
        found = _TEXT.fullmatch(argument)
        is_column = found and not re.search("path|dir|resume", found[1])
        if (
            found
            and not re.match(r"""["']|null$|.*\$\{""", found[2])
            and not (is_column and found[2].isdigit())
        ):
            values = found[2].split(",") if sweep and "hydra" not in found[1] else [found[2]]
            argument = f"{found[1]}={','.join(map(_quoted, values))}"
        # Any Trainer argument may be set, though the config lists few. `Recipe` checks the name.
        result.append(f"++{argument}" if argument.startswith("trainer.") else argument)
    return result


def _quoted(text: str) -> str:
    return "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + (m[2] and "\\'"), text) + "'"


def own_configs() -> list[str]:
    """The argument that adds the `conf` folder where the user works, if there is one."""
    folder = Path.cwd() / "conf"
    if not folder.is_dir() or (folder / "graphcf.yaml").exists():
        return []
    for file in folder.glob("*/*.yaml"):
        if (CONF / file.relative_to(folder)).exists():
            raise UserError(
                f"{file} has a built-in config's name, so Hydra would ignore it. Rename it."
            )
    return [f"hydra.searchpath=[{_quoted(f'file://{folder}')}]"]


def compose(arguments: Sequence[str]) -> tuple[Config, dict[str, str]]:
    """The command line's config and choice in each group, also inside another Hydra program."""
    arguments, outer = for_hydra(arguments) + own_configs(), GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with explained(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            config = hydra.compose("graphcf", arguments, return_hydra_config=True)
            choices = dict(config.hydra.runtime.choices)
            job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            return resolved(job, choices), choices
    finally:
        GlobalHydra.instance().hydra = outer


def resolved(composed: DictConfig, choices: Mapping[str, str]) -> Config:
    config = cast(Config, OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    config["name"] = config["name"] or choices["model"]
    for key in PATHS:
        if config["data"].get(key) is not None:
            config["data"][key] = str(Path(str(config["data"][key])).expanduser().absolute())
    is_file = choices["data"] == "file" and config["data"]["path"]
    config["dataset"] = config["dataset"] or (
        Path(config["data"]["path"]).name if is_file else choices["data"]
    )
    return config


@contextmanager
def explained() -> Iterator[None]:
    """Turn Hydra's errors into short ones that name the nearest valid choice."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if not error.options:
            raise UserError(str(error).splitlines()[0]) from error
        hint = suggest(name, error.options)
        raise UserError(
            f"There is no {group} '{name}'.{hint} Choose from: {', '.join(error.options)}."
        ) from error
    except OverrideParseException as error:
        raise UserError(
            f"Cannot understand {error.override}. Write settings as key=value, and quote a value "
            """with spaces or symbols twice: "key='some value'" """
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        key = re.match("Could not override '(.*?)'", str(error))
        node = getattr(error.__cause__, "parent_node", None)
        if key and node is not None:
            known = list(_keys(OmegaConf.to_container(node._get_root())))
            elsewhere = [each for each in known if each.split(".")[-1] == key[1].split(".")[-1]]
            hint = f" Did you mean '{elsewhere[0]}'?" if elsewhere else suggest(key[1], known)
            raise UserError(f"There is no setting {key[1]}.{hint}") from error
        raise UserError(str(error)) from error


def _keys(tree: Any, prefix: str = "") -> Iterator[str]:
    for key, value in tree.items():
        if key != "hydra":
            yield prefix + key
            if isinstance(value, dict):
                yield from _keys(value, f"{prefix}{key}.")
