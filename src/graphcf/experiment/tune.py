"""`graphcf tune`: equal searches for some models, then seeds of each best, then the report."""

import logging
import shlex
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from graphcf.errors import UserError
from graphcf.experiment import search
from graphcf.experiment.asked import Asked
from graphcf.experiment.config import changed, digest
from graphcf.experiment.job import run_job
from graphcf.experiment.launching import launch
from graphcf.experiment.sweep import own_gpu
from graphcf.output import write_text
from graphcf.runs.folder import RunFolder
from graphcf.runs.identity import separate
from graphcf.runs.migration import Config
from graphcf.settings import Count, checked
lazy from graphcf.reports import compare

log = logging.getLogger(__name__)


def tune(
    settings: Sequence[str],
    trials: int = 30,
    out: str | Path | None = None,
    seeds: int | None = None,
) -> None:
    """`settings` are those of the command line, where `model=` may list several."""
    checked("--trials", trials, Count)
    checked("--seeds", seeds, Count | None)
    plans = _plans(settings)
    label = next(iter(plans)) if len(plans) == 1 else "models"
    own = sorted(each for each in settings if not each.startswith("hydra"))
    top = Path(out or Path("outputs", f"tune_{label}_{digest(' '.join(own))}"))
    studies = {name: top / name if len(plans) > 1 else top for name in plans}
    searches = {
        folder: partial(search.search, *plans[name], trials, folder)
        for name, folder in studies.items()
    }
    errors, runs = _each(searches, settings, top), {}
    for name, folder in studies.items():
        if folder not in errors:
            config, score = search.best(*plans[name], folder)
            print(
                f"Best validation {config['monitor']} of {name}: {score:.4f}. To train and test it:"
            )
            print(f"graphcf train --config-dir {shlex.quote(str(folder))} experiment=best")
            # More trials may find other settings, whose runs then go beside the earlier ones.
            version = digest(repr((sorted(separate(config)[0].items()), config["trials"])))
            for seed in range(config["seed"], config["seed"] + (seeds or 0)):
                run = RunFolder(top / "runs" / f"{name}_seed-{seed}_{version}")
                runs[run.path] = partial(_train, changed(config, {"seed": seed}), run, top)
    errors |= _each(runs, settings, top)
    if finished := [path for path in runs if path not in errors]:
        report = next(iter(plans.values()))[0]["report"]
        compare(finished, report["baseline"], top / "report", report["metrics"])
    if errors:
        raise UserError("\n".join(f"{folder}: {error}" for folder, error in errors.items()))


def _plans(settings: Sequence[str]) -> dict[str, tuple[Config, Asked]]:
    command = shlex.join(["graphcf", "tune", *settings])
    named = [each.removeprefix("model=") for each in settings if each.startswith("model=")]
    rest = [each for each in settings if not each.startswith(("model=", "hydra"))]
    if named and "," in named[-1]:
        models = dict.fromkeys(named[-1].split(","))
        return {name: search.planned([f"model={name}", *rest], command) for name in models}
    plan = search.planned([*(f"model={name}" for name in named), *rest], command)
    # A blend's study is named for its first member.
    return {plan[0]["name"].partition("+")[0]: plan}


def _train(config: Config, run: RunFolder, top: Path) -> None:
    log.info("\nRun %s", run.path.name)
    with own_gpu(config, top):
        run_job(config, run)


def _each(
    jobs: Mapping[Path, Callable[[], None]], settings: Sequence[str], top: Path
) -> dict[Path, str]:
    """Run the jobs, which fail alone. Their errors come back in files, from wherever they ran."""
    if len(jobs) == 1 and not any(each.startswith("hydra") for each in settings):
        next(iter(jobs.values()))()
        return {}
    files = {folder: RunFolder(folder).error_file for folder in jobs}
    launch([partial(_guarded, job, files[folder]) for folder, job in jobs.items()], settings, top)
    return {folder: file.read_text() for folder, file in files.items() if file.exists()}


def _guarded(job: Callable[[], None], error_file: Path) -> None:
    error_file.unlink(missing_ok=True)
    try:
        job()
    except Exception as error:
        write_text(
            error_file, str(error) if isinstance(error, UserError) else traceback.format_exc()
        )
        log.error("Error: %s", error)
