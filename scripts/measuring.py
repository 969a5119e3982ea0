"""Clocks and child processes for the scripts. It imports no graphcf, since peers use it too."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import torch

WARM_UP, BLOCKS = 3, 5
# Settings that pin an older BLAS kernel would slow implicit down.
ENV = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
# On Linux a child's peak starts at its parent's, so a small parent stands in between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024e-9)
"""


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


class StepClock:
    """Call `tick` before each step. The step time is the median over blocks of steps."""

    def __init__(self, block: int) -> None:
        self.block, self.ticks, self.marks = block, 0, []

    def tick(self) -> bool:
        """Whether enough steps were timed."""
        if self.ticks >= WARM_UP and (self.ticks - WARM_UP) % self.block == 0:
            self.marks.append(now())
        self.ticks += 1
        return len(self.marks) > BLOCKS

    @property
    def seconds(self) -> float:
        return statistics.median(b - a for a, b in pairwise(self.marks[: BLOCKS + 1])) / self.block


def median_seconds(function, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = now()
        function()
        times.append(now() - start)
    return statistics.median(times)


def spread(values, spec: str = ",.3g") -> str:
    """The median, with the range if there are several."""
    middle, ends = statistics.median(values), f" ({min(values):{spec}} to {max(values):{spec}})"
    return f"{middle:{spec}}{ends * (len(values) > 1)}"


def peak_gb() -> float:
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated() / 1e9
    # ru_maxrss would include the parent's peak on Linux.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def measured(command, folder) -> tuple[float, ...]:
    """A whole process's seconds, and its peak memory in GB."""
    words = [sys.executable, "-c", _MEASURE, *command]
    done = subprocess.run(words, cwd=folder, env=ENV, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def answer(tasks: dict) -> None:
    """In a child: run the task that `ask` named."""
    task, arguments = json.loads(sys.argv[1])
    print("\n" + json.dumps(tasks[task](**arguments)))


def ask(python: str, script: str, task: str, cwd=None, env=None, **arguments):
    """Run a task in a fresh process, so that no measurement inherits another's memory."""
    command = [
        python,
        str(Path(__file__).resolve().with_name(script)),
        json.dumps([task, arguments]),
    ]
    env = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"} | (env or {})
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def write_for_peers(split, folder: Path) -> None:
    """The split as RecBole's atomic files, with row numbers as ids."""
    (folder / "shared").mkdir()
    for part in ("train", "valid", "test"):
        pairs = zip(*(x.tolist() for x in getattr(split, part).nonzero()), strict=True)
        lines = "".join(f"{user}\t{item}\n" for user, item in pairs)
        (folder / f"shared/shared.{part}.inter").write_text(
            "user_id:token\titem_id:token\n" + lines
        )
