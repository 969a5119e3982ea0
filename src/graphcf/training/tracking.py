"""Weights & Biases: one run for each job, that never waits for a login."""

import logging
import os
import secrets
import shlex
from collections.abc import Mapping
from contextlib import suppress
from netrc import NetrcParseError, netrc
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pytorch_lightning.loggers import Logger
lazy import wandb

from graphcf.output import write_text

log = logging.getLogger(__name__)

# In seconds. What is not sent by then stays in the run folder, for `wandb sync`.
_TIME_LIMITS: dict[str, Any] = {"init_timeout": 20, "finish_timeout": 60}


class WandbRun(Logger):
    """Sends numbers and the config. Lightning's logger would share one run among a sweep's jobs."""

    def __init__(self, save_dir: str, mode: Any = None, **options: Any) -> None:
        super().__init__()
        folder = Path(save_dir)
        if not (id_file := folder / "wandb-id.txt").exists():
            write_text(id_file, secrets.token_hex(6))
        # The console shows users' ids, so it is not captured.
        private = wandb.Settings(console="off", silent=True, save_code=False, **_TIME_LIMITS)
        options |= {"id": id_file.read_text(), "dir": folder, "settings": private}
        options["name"] = options.get("name") or folder.name
        options["reinit"] = "create_new"  # A run that the caller has open stays theirs.
        shared = wandb.setup().settings
        mode = mode or os.environ.get("WANDB_MODE") or _usual_mode(shared)
        resume: Any = "allow" if mode == "online" else None
        # Under W&B's own agent, every run would get the id of the caller's.
        sweep, shared.sweep_id = shared.sweep_id, None if wandb.run else shared.sweep_id
        try:
            self.run = wandb.init(mode=mode, resume=resume, **options)
        except wandb.Error as error:
            log.warning("W&B is not reachable (%s), so this run is kept offline.", error)
            self.run = wandb.init(mode="offline", **options)
        finally:
            shared.sweep_id = sweep
        if self.run.offline and mode != "disabled":
            path = shlex.quote(str(Path(self.run.dir).parent))
            log.info("W&B is offline. To upload this run: wandb login && wandb sync %s", path)
        self.first_step = self.run.step if self.run.resumed else 0

    @property
    def name(self) -> str:
        return "wandb"

    @property
    def version(self) -> str:
        return self.run.id

    def log_hyperparams(self, params: Any) -> None:
        self.run.config.update(params, allow_val_change=True)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """A resumed job offers all its rows again: an offline run lacks them, an online one not."""
        if step is None:
            self.run.summary.update(dict(metrics))
        elif step >= self.first_step:
            self.run.log(dict(metrics), step=step, commit=True)

    def finalize(self, status: str) -> None:
        self.run.finish(exit_code=int(status != "success"))


def _usual_mode(settings: Any) -> str:
    """What `wandb offline` or `wandb disabled` chose. Otherwise online, if there is a login."""
    if settings.mode != "online":
        return settings.mode
    logins = [settings.api_key, settings.identity_token_file]
    named = os.environ.get("NETRC")
    for file in [named] if named else ["~/.netrc", "~/_netrc"]:
        with suppress(OSError, NetrcParseError):
            # W&B files a key under the host and its port.
            logins.append(
                netrc(Path(file).expanduser()).hosts.get(urlsplit(settings.base_url).netloc)
            )
    return "online" if any(logins) else "offline"
