import logging
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

# Before torch or wandb loads. Child processes inherit these.
os.environ |= {"OMP_NUM_THREADS": "1", "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}

import pytest
from helpers import ROOT, communities, write_csv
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


@pytest.fixture(scope="session")
def warm_server():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        command = [sys.executable, ROOT / "tests/warm/server.py", f"{folder}/socket"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline() == b"ready\n"
            yield command[-1]


@pytest.fixture
def warm(warm_server, monkeypatch):
    """Python processes that the test starts, and their own, find torch already imported."""
    monkeypatch.setenv("WARM_PYTHON", warm_server)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/warm"), prepend=os.pathsep)


@pytest.fixture
def blank_figures(monkeypatch):
    """Figures are drawn but not rendered, which is most of a report's time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, to, **__: Path(to).touch())
