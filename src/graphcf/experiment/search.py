"""One model's Optuna search on validation data, which goes on where it stopped."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Callback, Trainer

from graphcf.errors import UserError, missing_extra
from graphcf.experiment.asked import Asked
from graphcf.experiment.build import build, find_target, recipe
from graphcf.experiment.config import CONF, changed, compose
from graphcf.experiment.many import own_gpu
from graphcf.experiment.stored import ancestor, completed, require_buildable
from graphcf.models import Model
from graphcf.models.callbacks import NotFinite
from graphcf.output import write_text
from graphcf.ranks import Ranks
from graphcf.runs.identity import differences, kept
from graphcf.runs.locks import locked
from graphcf.runs.migration import Config, migrated
from graphcf.training.checkpoints import require_same_data
from graphcf.training.curves import Curves
from graphcf.training.fits import Fit

try:
    import optuna
    from optuna.storages.journal import JournalFileBackend
    from optuna.trial import TrialState
except ImportError as error:
    raise missing_extra("tune") from error

log = logging.getLogger(__name__)


def planned(arguments: Sequence[str], command: str) -> tuple[Config, Asked]:
    """One model's config, with the space to search under `search`."""
    config, asked = compose(arguments, command)
    if "search" not in config and (name := _space_for(config, asked)):
        config, asked = compose([*arguments, f"search={name}"], command)
    # What the user sets is not searched.
    space = {key: each for key, each in config.get("search", {}).items() if key not in asked.typed}
    config = completed(config | {"search": space})
    if Ranks.planned(recipe(config).trainer).count > 1:
        raise UserError("A search runs on one device. Leave out trainer.devices.")
    build(config["model"], "model")  # A wrong setting should not wait for its turn.
    return config, asked


def _space_for(config: Config, asked: Asked) -> str | None:
    """The model's own, or else that of the nearest built-in model that it extends."""
    name = asked.choices["model"]
    if any(Path(folder, f"search/{name}.yaml").exists() for folder in (CONF, "conf")):
        return name
    for base in find_target(config["model"]["_target_"], "model").__mro__:
        for file in sorted(CONF.glob("search/*.yaml")):
            target = yaml.safe_load((CONF / "model" / file.name).read_bytes()).get("_target_")
            if target == f"graphcf.models.{'LightGCN' if base is Model else base.__name__}":
                log.info("There is no conf/search/%s.yaml, so %s's is used.", name, file.stem)
                return file.stem
    return None


def search(config: Config, asked: Asked, trials: int, folder: Path) -> None:
    """Go on until the folder's study has so many trials, and write its best as an experiment."""
    with locked(folder):
        # The folder is locked already, and the journal's own lock would outlive a kill.
        (folder / "study.log.lock").unlink(missing_ok=True)
        study = _open_study(folder)
        config = _continued(study, config, folder)
        log.info("The study is in %s. If it stops, the same command goes on.", folder)
        with own_gpu(config, folder.parent) as placed:
            _search(study, config, placed["trainer"], trials, folder)
        _write_experiment(folder, best(config, folder)[0], asked.choices)


def best(config: Config, folder: Path) -> tuple[Config, float]:
    """The settings of the study's best trial, and its validation score."""
    study = _open_study(folder)
    chosen = study.best_params | {"trials": _finished(study)}
    return changed(_continued(study, config, folder), chosen), study.best_value


def _continued(study: optuna.Study, config: Config, folder: Path) -> Config:
    if not study.user_attrs:
        return config
    stored = migrated(study.user_attrs["job"]["config"], ancestor)
    # Without a command, as in format 1, the labels are all that tells what a study is for.
    labels = (stored[key] == config[key] for key in ("name", "dataset", "seed"))
    if (
        older := kept(config, stored, all(labels) and not stored["origin"]["command"])
    ) is not config:
        require_buildable(older, folder)
        log.info("%s keeps the settings of graphcf %s.", folder, older["origin"]["graphcf"])
        return older
    if (keys := differences(stored, config)) or stored["search"] != config["search"]:
        what = "code" if keys == {"code"} else "settings"
        raise UserError(f"{folder} holds a search with other {what}. Choose another --out.")
    return config


def _search(
    study: optuna.Study, config: Config, trainer: Config, trials: int, folder: Path
) -> None:
    data = build(config["data"], "data")
    if not data.fold.valid.nnz:
        raise UserError("A search needs a validation part. Raise data.valid_share.")
    if not study.user_attrs:
        study.set_user_attr("job", {"config": config} | data.fold.fingerprints)
    require_same_data(study.user_attrs["job"], data.fold.fingerprints, folder)
    # With the old seed, a resumed search would repeat its first trials.
    study.sampler = optuna.samplers.TPESampler(seed=config["seed"] + len(study.trials))
    study.pruner = optuna.pruners.MedianPruner(n_warmup_steps=config["trainer"]["max_epochs"] // 2)

    def objective(trial: optuna.Trial) -> float:
        # The first trial is the settings as they are, so the result is never worse than they.
        ranges = config["search"] if _finished(trial.study) else {}
        values = {key: _suggest(trial, key, range_) for key, range_ in ranges.items()}
        settings = changed(config | {"trainer": trainer}, values)
        plan, model = recipe(settings), build(settings["model"], "model")
        plan.trainer["enable_progress_bar"] = False
        own_data = build(settings["data"], "data").serving(data.folds, data.fold)
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint, pruner = Path(scratch, "last.ckpt"), _Prune(trial, plan.monitor)
            try:
                fit = Fit.first(plan, model, own_data, checkpoint, Curves(), [pruner])
            except NotFinite as error:
                raise optuna.TrialPruned from error
        return fit.scores("valid").overall[plan.monitor]

    trials = trials if config["search"] else 1
    study.optimize(objective, max(trials - _finished(study), 0), callbacks=[_report])
    if not study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
        raise UserError("No trial finished. Narrow the search space.")


def _open_study(folder: Path) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(folder / "study.log")))
    return optuna.create_study(
        storage=storage, study_name="graphcf", direction="maximize", load_if_exists=True
    )


def _finished(study: optuna.Study) -> int:
    return len(study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]))


def _suggest(trial: optuna.Trial, key: str, range_: Any) -> Any:
    """A list gives choices. `{low, high, log}` gives whole numbers if both ends are."""
    if isinstance(range_, list):
        return trial.suggest_categorical(key, range_)
    is_whole = isinstance(range_["low"], int) and isinstance(range_["high"], int)
    return (trial.suggest_int if is_whole else trial.suggest_float)(key, **range_)


def _report(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
    outcome = f"{trial.value:.4f}" if trial.state == TrialState.COMPLETE else "pruned"
    values = " ".join(
        f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in trial.params.items()
    )
    log.info("trial %d: %s  %s", trial.number, outcome, values or "(as given)")


def _write_experiment(folder: Path, config: Config, choices: dict[str, str]) -> None:
    groups = {"model": choices["model"], "data": choices["data"], "tuned": None}
    keys = [
        "model",
        "data",
        "trainer",
        "monitor",
        "ks",
        "metrics",
        "patience",
        "blend",
        "trials",
        "format",
    ]
    settings = {key: config[key] for key in keys + ["members"] * bool(config["blend"])}
    content = {"defaults": [{f"override /{k}": v} for k, v in groups.items()]} | settings
    text = "# @package _global_\n" + yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    # The values are resolved, so what looks like an interpolation is part of a name.
    write_text(folder / "experiment/best.yaml", text.replace("${", "\\${"))


class _Prune(Callback):
    def __init__(self, trial: optuna.Trial, monitor: str) -> None:
        self.trial, self.key = trial, f"valid/{monitor}"

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        self.trial.report(float(trainer.callback_metrics[self.key]), trainer.current_epoch)
        if self.trial.should_prune():
            raise optuna.TrialPruned
