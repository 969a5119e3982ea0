"""`graphcf tune`: equal searches for some models, then seeds of each best, then the report."""

import logging
import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from graphcf.errors import UserError
from graphcf.experiment import many, search
from graphcf.experiment.asked import Asked
from graphcf.experiment.config import changed, digest, job_digest
from graphcf.experiment.launching import launch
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
    own = [each for each in settings if not each.startswith("hydra")]
    top = Path(out or Path("outputs", f"tune_{label}_{job_digest(own)}"))
    studies = {name: top / name if len(plans) > 1 else top for name in plans}
    searches = {
        folder: partial(search.search, *plans[name], trials, folder)
        for name, folder in studies.items()
    }
    errors, runs = _each(searches, settings, top), {}
    for name, folder in studies.items():
        if folder not in errors:
            config, score = search.best(plans[name][0], folder)
            print(
                f"Best validation {config['monitor']} of {name}: {score:.4f}. To train and test it:"
            )
            print(f"graphcf train --config-dir {shlex.quote(str(folder))} experiment=best")
            # More trials may find other settings, whose runs then go beside the earlier ones.
            version = digest(repr((sorted(separate(config)[0].items()), config["trials"])))
            for seed in range(config["seed"], config["seed"] + (seeds or 0)):
                run = RunFolder(top / "runs" / f"{name}_seed-{seed}_{version}")
                runs[run.path] = partial(many.train, changed(config, {"seed": seed}), run)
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


def _each(
    jobs: Mapping[Path, Callable[[], None]], settings: Sequence[str], top: Path
) -> dict[Path, str]:
    """Run the jobs, which fail alone. Their errors come back in files, from wherever they ran."""
    if len(jobs) == 1 and not any(each.startswith("hydra") for each in settings):
        next(iter(jobs.values()))()
        return {}
    folders = {path: RunFolder(path) for path in jobs}
    launch([partial(many.attempt, job, folders[path]) for path, job in jobs.items()], settings, top)
    files = {path: folder.error_file for path, folder in folders.items()}
    return {path: file.read_text() for path, file in files.items() if file.exists()}
