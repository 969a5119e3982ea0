"""`graphcf tune`: an Optuna search on validation data, which goes on where it stopped."""

import copy
import logging
import shlex
import tempfile
from collections.abc import Sequence
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml
from pytorch_lightning import Callback, Trainer

from graphcf.errors import UserError
from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import compose, digest
from graphcf.models.callbacks import NotFinite
from graphcf.output import write_text
from graphcf.ranks import Ranks
from graphcf.runs.folder import locked
from graphcf.runs.identity import Config, same_job
from graphcf.settings import Count, checked
from graphcf.training.blending import blended
from graphcf.training.checkpoints import require_same_data
from graphcf.training.curves import Curves
from graphcf.training.run import score

try:
    import optuna
    from optuna.storages.journal import JournalFileBackend
    from optuna.trial import TrialState
except ImportError as error:
    raise UserError('Tuning needs Optuna. In the checkout, run: pip install ".[tune]"') from error

log = logging.getLogger(__name__)


def tune(arguments: Sequence[str], trials: int, out: Path | None) -> None:
    checked("--trials", trials, Count)
    config, choices = compose(arguments)
    if "search" not in config:
        config, _ = compose([*arguments, f"search={choices['model']}"])
    # What the user sets is not searched.
    fixed = {each.partition("=")[0].lstrip("+") for each in arguments}
    space = {key: range_ for key, range_ in config.pop("search").items() if key not in fixed}
    if Ranks.planned(recipe(config).trainer).count > 1:
        raise UserError("A search runs on one device. Leave out trainer.devices.")
    data = build(config["data"], "data")
    if not data.parts.valid.nnz:
        raise UserError("A search needs a validation part. Raise data.valid_share.")
    folder = out or Path("outputs", f"tune_{config['name']}_{digest(' '.join(sorted(arguments)))}")

    def objective(trial: optuna.Trial) -> float:
        # The first trial is the settings as they are, so the result is never worse than they.
        ranges = space if _finished(trial.study) else {}
        values = {key: _suggest(trial, key, range_) for key, range_ in ranges.items()}
        settings = _changed(config, values)
        plan, own_data = recipe(settings), build(settings["data"], "data")
        own_data.parts, pruner = data.parts, _Prune(trial, plan.monitor)
        with tempfile.TemporaryDirectory() as scratch:
            model, checkpoint = build(settings["model"], "model"), Path(scratch, "last.ckpt")
            plan.trainer["enable_progress_bar"] = False
            try:
                fitted = plan.fit(model, own_data, checkpoint, Curves(), callbacks=[pruner])
            except NotFinite as error:
                raise optuna.TrialPruned from error
        return score(blended(fitted, plan, own_data), data.parts, "valid").overall[plan.monitor]

    with locked(folder):
        study = _open_study(folder, config | {"search": space}, data.parts.fingerprint)
        log.info("The study is in %s. If it stops, the same command goes on.", folder)
        study.optimize(objective, max(trials - _finished(study), 0), callbacks=[_report])
        if not study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
            raise UserError("No trial finished. Narrow the search space.")
        _write_experiment(folder, _changed(config, study.best_params), choices)
    print(f"Best validation {config['monitor']}: {study.best_value:.4f}. To train and test it:")
    print(f"graphcf train --config-dir {shlex.quote(str(folder))} experiment=best")


def _open_study(folder: Path, config: Config, fingerprint: str) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # The folder is locked already, and the journal's own lock would outlive a kill.
    (folder / "study.log.lock").unlink(missing_ok=True)
    journal = JournalFileBackend(str(folder / "study.log"))
    study = optuna.create_study(
        storage=optuna.storages.JournalStorage(journal),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=config["trainer"]["max_epochs"] // 2),
        study_name="graphcf",
        direction="maximize",
        load_if_exists=True,
    )
    if not study.user_attrs:
        study.set_user_attr("job", {"config": config, "fingerprint": fingerprint})
    stored = study.user_attrs["job"]
    require_same_data(stored["fingerprint"], fingerprint, folder)
    if not same_job(stored["config"], config) or stored["config"]["search"] != config["search"]:
        raise UserError(f"{folder} holds a search with other settings. Choose another --out.")
    # With the old seed, a resumed search would repeat its first trials.
    study.sampler = optuna.samplers.TPESampler(seed=config["seed"] + len(study.trials))
    return study


def _finished(study: optuna.Study) -> int:
    return len(study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED]))


def _suggest(trial: optuna.Trial, key: str, range_: Any) -> Any:
    """A list gives choices. `{low, high, log}` gives whole numbers if both ends are."""
    if isinstance(range_, list):
        return trial.suggest_categorical(key, range_)
    is_whole = isinstance(range_["low"], int) and isinstance(range_["high"], int)
    return (trial.suggest_int if is_whole else trial.suggest_float)(key, **range_)


def _changed(config: Config, values: dict[str, Any]) -> Config:
    config = copy.deepcopy(config)
    for key, value in values.items():
        *groups, name = key.split(".")
        reduce(getitem, groups, config)[name] = value
    return config


def _report(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
    outcome = f"{trial.value:.4f}" if trial.state == TrialState.COMPLETE else "pruned"
    values = " ".join(
        f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in trial.params.items()
    )
    log.info("trial %d: %s  %s", trial.number, outcome, values or "(as given)")


def _write_experiment(folder: Path, config: Config, choices: dict[str, str]) -> None:
    groups = {"model": choices["model"], "data": choices["data"], "tuned": None}
    settings = {
        key: config[key] for key in ("model", "data", "trainer", "monitor", "patience", "blend")
    }
    content = {"defaults": [{f"override /{k}": v} for k, v in groups.items()]} | settings
    text = "# @package _global_\n" + yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    write_text(folder / "experiment/best.yaml", text)


class _Prune(Callback):
    def __init__(self, trial: optuna.Trial, monitor: str) -> None:
        self.trial, self.key = trial, f"valid/{monitor}"

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        self.trial.report(float(trainer.callback_metrics[self.key]), trainer.current_epoch)
        if self.trial.should_prune():
            raise optuna.TrialPruned
