import logging
import os
import signal
import sys

# Before torch or wandb loads. Child processes inherit these.
os.environ |= {"OMP_NUM_THREADS": "1", "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}

import pytest
from helpers import communities, write_csv
from hypothesis import settings

from graphcf.data.download import Download

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folders, and leaves no trace of the commands that it ran in-process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHCF_DATA", str(tmp_path / "data-folder"))
    monkeypatch.setattr(sys, "argv", sys.argv[:1])
    monkeypatch.setattr(sys, "path", sys.path[:])
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}
    logger = logging.getLogger("graphcf")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.INFO)
    yield
    for each, handler in handlers.items():
        signal.signal(each, handler)


@pytest.fixture(autouse=True)
def only_loopback_downloads(monkeypatch):
    fetch = Download._fetch

    def guarded(self, *folders):
        if not self.url.startswith(("http://127.0.0.1:", "https://127.0.0.1:")):
            pytest.fail(f"a test tried to download {self.url}")
        return fetch(self, *folders)

    monkeypatch.setattr(Download, "_fetch", guarded)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A CSV of 120 users and 80 items in four planted communities."""
    users, items = communities().nonzero()
    rows = [(f"u{user}", f"i{item}") for user, item in zip(users, items, strict=True)]
    return write_csv(tmp_path_factory.mktemp("shop") / "shop.csv", rows)
