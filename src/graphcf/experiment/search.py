"""One model's Optuna search on validation data, which goes on where it stopped."""

import logging
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from graphcf.errors import UserError, missing_extra
from graphcf.experiment.asked import Asked
from graphcf.experiment.build import build, logger_for, recipe
from graphcf.experiment.config import changed
from graphcf.experiment.many import own_gpu
from graphcf.experiment.spaces import is_buildable
from graphcf.experiment.stored import ancestor, require_buildable
from graphcf.models.callbacks import NotFinite
from graphcf.output import write_text
from graphcf.reports.trials import Trial
from graphcf.runs.identity import Settings, differences, kept, leaves
from graphcf.runs.locks import locked
from graphcf.runs.migration import Config, migrated
from graphcf.training import DataModule
from graphcf.training.checkpoints import require_same_data
from graphcf.training.curves import Curves, logging_to
from graphcf.training.fits import Fit

try:
    import optuna
    from optuna.distributions import (
        BaseDistribution,
        CategoricalDistribution,
        FloatDistribution,
        IntDistribution,
    )
    from optuna.storages.journal import JournalFileBackend
    from optuna.trial import FrozenTrial, TrialState
except ImportError as error:
    raise missing_extra("tune") from error

log = logging.getLogger(__name__)

_FEWEST_TO_LEARN_FROM = 4  # trials; until then, the sampler draws at random


def search(config: Config, asked: Asked, starts: list[Settings], trials: int, folder: Path) -> None:
    """Go on until the folder's study has so many trials, and write its best as an experiment."""
    with locked(folder):
        # The folder is locked already, and the journal's own lock would outlive a kill.
        (folder / "study.log.lock").unlink(missing_ok=True)
        study = _open_study(folder)
        config = _continued(study, config, folder)
        log.info("The study is in %s. If it stops, the same command goes on.", folder)
        with own_gpu(config, folder.parent) as placed:
            _search(study, config, starts, placed["trainer"], trials, folder)
        _write_experiment(folder, best(config, folder)[0], asked.choices)


def best(config: Config, folder: Path) -> tuple[Config, float]:
    """The settings of the study's best trial, and its validation score."""
    study = _open_study(folder)
    chosen = _settings(study.best_trial) | {"trials": _finished(study)}
    return changed(_continued(study, config, folder), chosen), study.best_value


def trials_of(config: Config, folder: Path) -> list[Trial]:
    return [
        Trial(config["dataset"], config["name"], number, each.value, seconds, _settings(each))
        for number, each in enumerate(_ended(_open_study(folder)))
        for seconds in [round(each.duration.total_seconds(), 1) if each.duration else 0.0]
    ]


def _settings(trial: FrozenTrial) -> Settings:
    return dict(trial.user_attrs.get("start", trial.params))


def _continued(study: optuna.Study, config: Config, folder: Path) -> Config:
    if not _finished(study):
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
    study: optuna.Study,
    config: Config,
    starts: list[Settings],
    trainer: Config,
    trials: int,
    folder: Path,
) -> None:
    data = build(config["data"], "data")
    if not data.fold.valid.nnz:
        raise UserError("A search needs a validation part. Raise data.valid_share.")
    if not _finished(study):
        study.set_user_attr("job", {"config": config, "starts": starts} | data.fold.fingerprints)
    require_same_data(job := study.user_attrs["job"], data.fold.fingerprints, folder)
    # With the old seed, a resumed search would repeat its first trials.
    seed, ranges = config["seed"] + len(study.trials), config["search"]
    study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_FEWEST_TO_LEARN_FROM)
    distributions = {key: _distribution(range_) for key, range_ in ranges.items()}

    def score(values: Settings) -> float | None:
        settings = changed(config | {"trainer": trainer}, values)
        if not is_buildable(settings):
            return None
        own_data = build(settings["data"], "data").serving(data.folds, data.fold)
        return _score(settings, own_data, folder / f"trials/{_finished(study)}")

    while (number := _finished(study)) < (trials if ranges else 1):
        # The first is the settings as they are, so the result is never worse than they.
        if start := job.get("starts", [{}])[number : number + 1]:
            values = dict(leaves(changed(config, start[0])))
            inside = {
                k: values[k] for k, each in distributions.items() if _has(each, values.get(k))
            }
            study.enqueue_trial(inside, {"start": start[0]})
        trial = study.ask({key: distributions[key] for key in (inside if start else ranges)})
        value = score(trial.user_attrs.get("start", trial.params))
        _report(number, study.tell(trial, value, TrialState.PRUNED if value is None else None))
    if not study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
        raise UserError("No trial finished. Narrow the search space.")


def _score(config: Config, data: DataModule, place: Path) -> float | None:
    """On validation, or None if training diverges. `place` is for a logger's files."""
    plan, model = recipe(config), build(config["model"], "model")
    plan.trainer["enable_progress_bar"] = False
    with tempfile.TemporaryDirectory() as scratch, suppress(NotFinite):
        with logging_to(logger_for(config, place)) as logger:
            fit = Fit.first(plan, model, data, Path(scratch, "last.ckpt"), Curves(logger=logger))
            scores = fit.scores("valid").overall
            if logger:
                logger.log_metrics({f"valid/{name}": value for name, value in scores.items()})
        return scores[plan.monitor]
    return None


def _open_study(folder: Path) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(folder / "study.log")))
    return optuna.create_study(
        storage=storage, study_name="graphcf", direction="maximize", load_if_exists=True
    )


def _ended(study: optuna.Study) -> list[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])


def _finished(study: optuna.Study) -> int:
    return len(_ended(study))


def _distribution(range_: Any) -> BaseDistribution:
    """A list gives choices. `{low, high, log}` gives whole numbers if both ends are."""
    if isinstance(range_, list):
        return CategoricalDistribution(range_)
    is_whole = isinstance(range_["low"], int) and isinstance(range_["high"], int)
    return (IntDistribution if is_whole else FloatDistribution)(**range_)


def _has(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    return isinstance(value, int | float) and distribution.low <= value <= distribution.high


def _report(number: int, trial: FrozenTrial) -> None:
    outcome = "failed" if trial.value is None else f"{trial.value:.4f}"
    values = " ".join(
        f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in _settings(trial).items()
    )
    log.info("trial %d: %s  %s", number, outcome, values or "(as given)")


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
        "name",
    ]
    settings = {key: config[key] for key in keys + ["members"] * bool(config["blend"])}
    content = {"defaults": [{f"override /{k}": v} for k, v in groups.items()]} | settings
    text = "# @package _global_\n" + yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    # The values are resolved, so what looks like an interpolation is part of a name.
    write_text(folder / "experiment/best.yaml", text.replace("${", "\\${"))
