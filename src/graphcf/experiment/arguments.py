"""What users type, made fit for Hydra's grammar, and Hydra's errors, made fit for users."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
lazy from pydantic_core import to_jsonable_python

from graphcf.errors import UserError, missing_extra, suggest

_FOLDERS = {"hydra.run.dir", "hydra.sweep.dir"}
_FILES = {"data.path", "data.valid_path", "data.test_path", "data.items"}
_COLUMNS = {
    f"data.{name}"
    for name in ("user", "item", "rating", "time", "time_of_day", "quantity", "propensity")
} | {"data.time_format", "data.event", "data.order"}
_IN_QUOTES = re.compile(r"""(["'])(.*)\1""", re.DOTALL)


def for_hydra(arguments: Sequence[str], sweep: bool = False) -> list[str]:
    """Quote paths and column names, which Hydra's grammar would refuse, expand or make numbers."""
    result = []
    for argument in arguments:
        argument = "~tuned" if argument == "tuned=null" else argument
        key, _, value = argument.partition("=")
        if key in _FOLDERS | _FILES | _COLUMNS and not _is_hydras_own(key, value):
            values = value.split(",") if sweep and key not in _FOLDERS else [value]
            argument = f"{key}={','.join(quoted(_uninterpolated(each)) for each in values)}"
        # Any Trainer argument may be set, though the config lists few. `Recipe` checks the name.
        result.append(f"++{argument}" if key.startswith("trainer.") else argument)
    return result


def _is_hydras_own(key: str, value: str) -> bool:
    """Null, a position, a text that is quoted already, or an interpolation that names no file."""
    if key in _FILES and value != "null" and (os.path.lexists(value) or glob.glob(value)):  # noqa: PTH207
        return False
    if key in _COLUMNS:
        pattern = r"|null|false|0|[1-9]\d*|\$\{\w+[.:].*\}"
    else:
        pattern = r"|null|.*\$\{.*\}.*"
    return bool(_IN_QUOTES.fullmatch(value) or re.fullmatch(pattern, value))


def _uninterpolated(text: str) -> str:
    return re.sub(r"(\\*)\$\{", lambda match: 2 * match[1] + "\\${", text)


def unquoted(text: str) -> str:
    match = _IN_QUOTES.fullmatch(text)
    return match[2] if match and not Path(text).exists() else text


def quoted(text: str) -> str:
    """Hydra wants backslashes doubled only before a quote."""
    return "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + (m[2] and "\\'"), text) + "'"


def merge_value(config: DictConfig, key: str, value: Any) -> None:
    """Set a dotted key to a Python value. As on the command line, a new key needs a plus."""
    is_new, key = key.startswith(("+", "trainer.")), key.lstrip("+")
    if not is_new and key not in (known := list(_keys(OmegaConf.to_container(config)))):
        raise _unknown(key, known)
    try:
        plain = to_jsonable_python(value, fallback=lambda each: each.tolist())
    except (AttributeError, ValueError) as error:
        raise UserError(
            f"{key} holds a {type(value).__name__}, which a run cannot store. Give numbers, text, "
            "lists and dicts, and an object as a dict with its class under _target_."
        ) from error
    OmegaConf.update(config, key, _literal(plain), merge=False, force_add=True)


def _literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_literal(each) for each in value]
    return _uninterpolated(value) if isinstance(value, str) else value


def _unknown(key: str, known: list[str]) -> UserError:
    elsewhere = [each for each in known if each.split(".")[-1] == key.rpartition(".")[2]]
    hint = f" Did you mean '{elsewhere[0]}'?" if elsewhere else suggest(key, known)
    return UserError(f"There is no setting {key}.{hint}")


@contextmanager
def explained() -> Iterator[None]:
    """Turn Hydra's errors into short ones that name the nearest valid choice."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if group == "hydra/launcher" and name in ("joblib", "submitit_local", "submitit_slurm"):
            raise missing_extra("launchers") from error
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
            raise _unknown(key[1], known) from error
        raise UserError(str(error)) from error
    except ValueError as error:
        if not str(error).startswith("Config group override must be"):
            raise
        raise UserError(
            "A group such as model, data or experiment takes a config's name, and no number or "
            "null. To leave one out, write a tilde before it: '~experiment'."
        ) from error


def _keys(tree: Any, prefix: str = "") -> Iterator[str]:
    for key, value in tree.items():
        if key != "hydra":
            yield prefix + key
            if isinstance(value, dict):
                yield from _keys(value, f"{prefix}{key}.")
