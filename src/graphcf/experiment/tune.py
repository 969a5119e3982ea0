"""`graphcf tune`: equal searches for some models, then seeds of each best, then the report."""

import logging
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path

from graphcf.errors import UserError
from graphcf.experiment import many, search
from graphcf.experiment.asked import Asked
from graphcf.experiment.config import changed, digest, job_digest
from graphcf.experiment.launching import launch
from graphcf.experiment.spaces import planned
from graphcf.reports.trials import write_trials
from graphcf.runs.folder import RunFolder
from graphcf.runs.identity import Settings, separate
from graphcf.runs.migration import Config
from graphcf.settings import Count, checked
lazy from graphcf.reports import compare

log = logging.getLogger(__name__)

_LISTED = "model", "variant", "data", "data.path"


def tune(
    settings: Sequence[str],
    trials: int = 30,
    out: str | Path | None = None,
    seeds: int | None = None,
) -> None:
    """`settings` are those of the command line, where model, variant and data may list several."""
    checked("--trials", trials, Count)
    checked("--seeds", seeds, Count | None)
    plans = _plans(settings)
    first = next(iter(plans.values()))[0]
    label = next(iter(plans)) if len(plans) == 1 else "models"
    own = [each for each in settings if not each.startswith("hydra")]
    top = Path(out or Path("outputs", f"tune_{label}_{job_digest(own)}"))
    studies = {name: top / name if len(plans) > 1 else top for name in plans}
    for config, *_ in plans.values():
        if config["logger"].get("group", "") is None:
            config["logger"]["group"] = top.absolute().name
    searches = {
        folder: partial(search.search, *plans[name], trials, folder)
        for name, folder in studies.items()
    }
    errors, runs, tried = _each(searches, settings, top), {}, []
    for name, folder in studies.items():
        if folder not in errors:
            config, score = search.best(plans[name][0], folder)
            tried += search.trials_of(config, folder)
            print(
                f"Best validation {config['monitor']} of {name}: {score:.4f}. To train and test it:"
            )
            print(f"graphcf train --config-dir {shlex.quote(str(folder))} experiment=best")
            # More trials may find other settings, whose runs then go beside the earlier ones.
            version = digest(repr((sorted(separate(config)[0].items()), config["trials"])))
            for seed in range(config["seed"], config["seed"] + (seeds or 0)):
                run = RunFolder(top / "runs" / f"{name}_seed-{seed}_{version}")
                runs[run.path] = partial(many.train, changed(config, {"seed": seed}), run)
    if tried:
        write_trials(tried, first["monitor"], top / "report")
    errors |= _each(runs, settings, top)
    if finished := [path for path in runs if path not in errors]:
        report = first["report"]
        compare(
            finished, report["baseline"], top / "report", report["metrics"], ours=report["ours"]
        )
    if errors:
        raise UserError("\n".join(f"{folder}: {error}" for folder, error in errors.items()))


def _plans(settings: Sequence[str]) -> dict[str, tuple[Config, Asked, list[Settings]]]:
    """A study for each combination, named by the choices that vary."""
    command = shlex.join(["graphcf", "tune", *settings])
    typed = dict(each.partition("=")[::2] for each in settings)
    lists = {
        key: list(dict.fromkeys(typed[key].split(",")))
        for key in _LISTED
        if "," in typed.get(key, "") and (key != "data.path" or not Path(typed[key]).exists())
    }
    rest = [each for each in settings if not each.startswith(("hydra", *(f"{k}=" for k in lists)))]
    plans = {}
    for choices in product(*lists.values()):
        chosen = dict(zip(lists, choices, strict=True))
        plan = planned([*(f"{key}={value}" for key, value in chosen.items()), *rest], command)
        # A blend's study is named for its first member.
        words = [Path(each).name for each in choices] or [plan[0]["name"].partition("+")[0]]
        if (name := re.sub(r"[^\w.-]+", "-", "_".join(words))) in plans:
            raise UserError(f"Two searches would share the folder {name}. Rename one's file.")
        plans[name] = plan
    return plans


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
