"""What the user asked for, apart from what graphcf's defaults fill in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf

from graphcf.errors import UserError
from graphcf.runs.identity import leaves

# The settings that make a model or a data set another one.
_DEFINING = {
    "model": {"model._target_", "model.encoder.depth"},
    "data": {"data.preset", "data.path"},
}


@dataclass(frozen=True)
class ChosenFile:
    """A config file in use: its `settings` by dotted key, and the groups that it `overrides`."""

    settings: dict[str, Any]
    overrides: dict[str, str]
    is_own: bool

    @classmethod
    def read(cls, file: Path, group: str, is_own: bool) -> ChosenFile:
        text = file.read_text()
        content = cast(dict, OmegaConf.to_container(OmegaConf.create(text)))
        overrides = {
            key.removeprefix("override /"): choice
            for entry in content.pop("defaults", [])
            if isinstance(entry, dict)
            for key, choice in entry.items()
            if key.startswith("override /")
        }
        prefix = "" if "@package _global_" in text else f"{group}."
        return cls(dict(leaves(content, prefix)), overrides, is_own)


@dataclass(frozen=True)
class Asked:
    """The choice in each group, the keys that were `typed`, and the `files` in use by group."""

    choices: dict[str, str]
    typed: set[str]
    files: dict[str, ChosenFile]

    @classmethod
    def of(cls, hydra: Any) -> Asked:
        """From the `hydra` part of a composed config."""
        choices, files = dict(hydra.runtime.choices), {}
        for group, choice in choices.items():
            for source in hydra.runtime.config_sources:
                file = Path(source.path, group, f"{choice}.yaml")
                if source.schema == "file" and group not in files and file.is_file():
                    files[group] = ChosenFile.read(file, group, source.provider != "main")
        typed = {each.partition("=")[0].lstrip("+~") for each in hydra.overrides.task}
        return cls(choices, typed, files)

    @property
    def experiment(self) -> ChosenFile:
        return self.files.get("experiment") or ChosenFile({}, {}, False)

    def has_set(self, key: str) -> bool:
        """Whether the command line or a file of the user's own decides this dotted key."""
        in_own_file = any(file.is_own and key in file.settings for file in self.files.values())
        parts = self.typed - self.choices.keys()
        return in_own_file or any(f"{key}.".startswith(f"{part}.") for part in parts)

    def require_compatible(self) -> None:
        """Refuse an experiment that would turn a typed model or data set into its own."""
        for group, keys in _DEFINING.items():
            own, typed = self.experiment.overrides.get(group), self.choices[group]
            if (
                group in self.typed
                and own != typed
                and (taken := keys & set(self.experiment.settings) - self.typed)
            ):
                raise UserError(
                    f"experiment={self.choices['experiment']} is for {own or f'its own {group}'} "
                    f"and sets {min(taken)}, so {group}={typed} would not be what runs. "
                    "Leave one of the two out."
                )

    @property
    def replaces_class(self) -> bool:
        """Whether the model's class comes from anywhere but the file that `model=` names."""
        return "model._target_" in self.typed or any(
            "model._target_" in file.settings and "model" not in file.overrides
            for group, file in self.files.items()
            if group != "model"
        )
