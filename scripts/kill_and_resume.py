"""Kill training with SIGKILL at random moments, resume it, and compare with an unbroken run.

python scripts/kill_and_resume.py [--kills 20] [MODEL ...]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch


def start(*arguments):
    command = [sys.executable, "-m", "graphcf", "train", *arguments]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def weights(run):
    last = torch.load(run / "checkpoints/last.ckpt", weights_only=True)["state_dict"]
    saved = {file.name: file.read_bytes() for file in (run / "model").iterdir()}
    return saved | {name: tensor.numpy().tobytes() for name, tensor in last.items()}


def kill_once(process, run, delay):
    """Kill `delay` seconds after a checkpoint's write begins. Say whether one was under way."""

    def drafts():
        return set(run.glob("checkpoints/.last.ckpt.*.part"))

    earlier = drafts()
    while process.poll() is None and not drafts() - earlier:
        time.sleep(0.0002)
    time.sleep(delay)
    process.kill()
    process.wait()
    return bool(drafts() - earlier)


def check(model, kills, epochs, folder):
    """Return how many kills fell inside a write. Raise if the weights differ."""
    settings = [f"model={model}", f"trainer.max_epochs={epochs}", "data.steps_per_epoch=8"]
    settings += ["model.warm_up_epochs=1"] if model == "ncl" else []
    assert start(*settings, f"hydra.run.dir={folder / 'unbroken'}").wait() == 0
    rng, done, in_writes, attempt = random.Random(0), 0, 0, 0
    while done < kills:
        attempt += 1
        run = folder / f"killed{attempt}"
        process = start(*settings, f"hydra.run.dir={run}")
        while done < kills:
            in_writes += kill_once(process, run, rng.uniform(0, 0.15) if done % 3 else 0)
            if (run / "result.json").exists():
                break
            assert process.returncode < 0, "the resumed run failed"
            done += 1
            process = start(f"resume={run}")
        process.wait()
        assert weights(run) == weights(folder / "unbroken"), f"{model} differs after a resume"
    return in_writes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["ncl", "rgcf", "buir", "navip"])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--epochs", type=int, default=120)
    options = parser.parse_args()
    for model in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            in_writes = check(model, options.kills, options.epochs, Path(scratch))
        print(
            f"{model}: identical after {options.kills} kills, {in_writes} inside a write",
            flush=True,
        )
