import csv
import itertools
import json

import numpy as np
import pytest
import yaml

from graphcf.reports import grouping, spreadsheet, table
from graphcf.runs.finished import find_runs

DEGREES = [1, 1, 1, 1, 2, 2, 4]
SPREAD = np.linspace(-0.03, 0.03, len(DEGREES))


def write_run(
    folder,
    model="ncl",
    seed=0,
    score=0.1,
    *,
    users=None,
    degrees=DEGREES,
    valid=0.2,
    curve=(0.1, 0.2),
    settings=None,
    dataset="toy",
    fingerprint="aaaa1111",
    seconds=10.0,
    finished=True,
):
    """Write a run folder as the trainer does. `score=None` or `valid=None` leaves a part out."""
    folder.mkdir(parents=True)
    config = {
        "name": model,
        "dataset": dataset,
        "seed": seed,
        "model": {"_target_": "graphcf.models.Model", "temperature": 0.1, "encoder": {"depth": 3}},
        "data": {"batch_size": 4096, "path": "toy.csv", "split_seed": 0, "noise": 0.0},
        "trainer": {"max_epochs": 10, "devices": 1},
    }
    for key, value in (settings or {}).items():
        *groups, name = key.split(".")
        branch = config
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[name] = value
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    lines = [f"{n},{n * 5},{1 / n},{value}" for n, value in enumerate(curve, 1)] or [
        f"0,0,,{valid}"
    ]
    (folder / "metrics.csv").write_text(
        "\n".join(["epoch,step,train/loss,valid/recall@20", *lines])
    )

    test = {}
    if score is not None:
        users = score + SPREAD if users is None else np.array(users)
        per_user = {"recall@20": users, "ndcg@20": users / 2}
        np.savez(folder / "per_user.npz", user=np.arange(len(users)), degree=degrees, **per_user)
        hits = {"hits@20": [1, 0, 2, 3]}
        np.savez(folder / "per_item.npz", degree=[0, 3, 3, 6], relevant=[0, 3, 5, 4], **hits)
        test = {name: values.mean() for name, values in per_user.items()}
        test |= {"coverage@20": 1 - 2 * users.mean(), "gini@20": 0.5 + users.mean()}
    counts = {"users": len(degrees), "items": 4, "train": 12, "valid": 5, "test": 12}
    result = {
        "format": 1,
        "model": model,
        "dataset": dataset,
        "seed": seed,
        "valid": {} if valid is None else {"recall@20": valid, "ndcg@20": valid / 2},
        "test": test,
        "data": counts | {"fingerprint": fingerprint},
        "seconds": {"load": 1.0, "train": seconds, "eval": 1.0},
        "device": "cpu",
        "steps": 5 * len(curve),
        "best_epoch": len(curve),
    }
    if finished:
        (folder / "result.json").write_text(json.dumps(result))
    return folder


@pytest.fixture
def add_run(tmp_path):
    numbers = itertools.count()
    return lambda *args, **kwargs: write_run(tmp_path / str(next(numbers)), *args, **kwargs)


@pytest.fixture
def splits(tmp_path):
    return lambda: grouping.group_runs(find_runs([tmp_path])[0])


@pytest.fixture
def tables(splits):
    def build(baseline=None, metric="recall@20"):
        return [table.build_table(split, [metric], baseline) for split in splits()]

    return build


@pytest.fixture
def lines(tables):
    """The lines of table.csv for one metric, by label."""

    def read(*args, **kwargs):
        text = spreadsheet.to_csv(tables(*args, **kwargs))
        return {line["label"]: line for line in csv.DictReader(text.splitlines())}

    return read


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
