"""What the user asked for, apart from what graphcf's defaults fill in."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf

from graphcf.errors import UserError
from graphcf.runs.identity import leaves
from graphcf.runs.migration import Config

# The settings that make a model or a data set another one.
_DEFINING = {
    "model": {"model._target_", "model.encoder.depth"},
    "data": {"data.preset", "data.path"},
}


@dataclass(frozen=True)
class Asked:
    """The choice in each group, the keys that were `typed`, and the config `folders` in use."""

    choices: dict[str, str]
    typed: set[str]
    folders: list[Path]

    @classmethod
    def of(cls, hydra: Any) -> Asked:
        """From the `hydra` part of a composed config. graphcf's own folder comes first."""
        typed = {each.partition("=")[0].lstrip("+~") for each in hydra.overrides.task}
        folders = [
            Path(each.path) for each in hydra.runtime.config_sources if each.schema == "file"
        ]
        asked = cls(dict(hydra.runtime.choices), typed, folders)
        # A variant stands for some typed settings.
        asked.typed.update(dict(leaves(asked._content("variant"))))
        return asked

    def file(self, group: str) -> Path | None:
        files = (folder / group / f"{self.choices.get(group)}.yaml" for folder in self.folders)
        return next(filter(Path.is_file, files), None)

    def is_own(self, group: str) -> bool:
        file = self.file(group)
        return file is not None and not file.is_relative_to(self.folders[0])

    def has_typed(self, key: str) -> bool:
        """Whether the command line decides this dotted key."""
        return any(f"{key}.".startswith(f"{part}.") for part in self.typed - self.choices.keys())

    @cached_property
    def experiment(self) -> Config:
        """The chosen experiment's own content, which composing does not tell from the rest."""
        return self._content("experiment")

    def _content(self, group: str) -> Config:
        file = self.file(group)
        return cast(Config, OmegaConf.to_container(OmegaConf.load(file))) if file else {}

    def require_compatible(self) -> None:
        """Refuse an experiment that would turn a typed model or data set into its own."""
        for group, keys in _DEFINING.items():
            own, typed = self._chosen_by_experiment(group), self.choices[group]
            taken = keys & dict(leaves(self.experiment)).keys() - self.typed
            if group in self.typed and own != typed and taken:
                raise UserError(
                    f"experiment={self.choices['experiment']} is for {own or f'its own {group}'} "
                    f"and sets {min(taken)}, so {group}={typed} would not be what runs. "
                    "Leave one of the two out."
                )

    @property
    def replaces_class(self) -> bool:
        """Whether the model's class comes from anywhere but the file that `model=` names."""
        is_set = "_target_" in self.experiment.get("model", ())
        return "model._target_" in self.typed or (
            is_set and not self._chosen_by_experiment("model")
        )

    def _chosen_by_experiment(self, group: str) -> str | None:
        entries = (each for each in self.experiment.get("defaults", ()) if isinstance(each, dict))
        return next(filter(None, (each.get(f"override /{group}") for each in entries)), None)
