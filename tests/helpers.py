import csv
import json
import logging
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

ROOT = Path(__file__).parents[1]
MODELS = sorted(file.stem for file in (ROOT / "conf/model").glob("[a-z]*.yaml"))
TRAINED = sorted({*MODELS} - {"popularity", "ease", "gf_cf", "chebycf", "ials", "itemknn", "blend"})
METHODS = ["ncl", "rgcf", "buir", "navip"]
COMMAND = [sys.executable, "-m", "graphcf"]


def communities(users=120, items=80, groups=4, inside=0.45, outside=0.01):
    same = np.arange(users)[:, None] % groups == np.arange(items) % groups
    return np.random.default_rng(0).random(same.shape) < np.where(same, inside, outside)


def write_csv(path, rows, header=("user", "item")):
    with Path(path).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *rows])
    return Path(path)


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def result(run):
    return json.loads(Path(run, "result.json").read_text())


def quick(shop, model="ncl", epochs=3):
    """Arguments for a run of a few steps, in which NCL passes its warm-up."""
    arguments = [f"model={model}", "data=file", f"data.path={shop}", "refit=false"]
    arguments += [f"trainer.max_epochs={epochs}", "data.steps_per_epoch=4"]
    return arguments + ["model.warm_up_epochs=1"] * (model == "ncl")


def cli(*arguments):
    """Run a command in this process, which saves importing torch again."""
    from graphcf.cli import main

    logging.getLogger("graphcf").handlers = []
    main([str(each) for each in arguments])


def train(*arguments, run="run"):
    cli("train", *arguments, f"hydra.run.dir={run}")
    return Path(run)


def spawn(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)


def whole_data(matrix, **settings):
    """A DataModule that trains on all of a dense matrix."""
    from graphcf.training import DataModule

    return DataModule(path=csr_array(matrix), valid_share=0, test_share=0, **settings)


def plain_trainer(**options):
    from pytorch_lightning import Trainer

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(**quiet | {"enable_model_summary": False, "accelerator": "cpu"} | options)


def weights(run):
    import torch

    return torch.load(Path(run, "checkpoints/last.ckpt"), "cpu", weights_only=True)["state_dict"]


def seasonal_log(users=150, items=80, days=200):
    """Rows of user, item and day. Users keep to a community, and each item has its season."""
    rng, rows = np.random.default_rng(0), []
    peaks = rng.uniform(0, days, items)
    for user in range(users):
        for day in rng.integers(days, size=30):
            chances = np.exp(-(((peaks - day) / 25) ** 2)) * (np.arange(items) % 4 == user % 4)
            rows.append((f"u{user}", f"i{rng.choice(items, p=chances / chances.sum())}", int(day)))
    return rows


def write_dated(path, rows, spell=str, header=("user", "item", "date")):
    """Day 0 is 1 January 2024."""
    day = lambda number: spell(date(2024, 1, 1) + timedelta(number))  # noqa: E731
    return write_csv(path, [(u, i, day(d), *rest) for u, i, d, *rest in rows], header)


def assert_edge_gradients(device, symmetric, depth, nodes=12, width=5):
    """Learned weights, and attention from the vectors, against a dense formula in float64."""
    import torch

    from graphcf import ops

    left, right = (torch.rand(4, nodes - 5) < 0.6).nonzero().T  # The last node has no edge.
    right, starts = right + 4, (torch.randn(len(left)), torch.randn(nodes, width))
    pattern, upstream = ops.Pattern.of(left, right, nodes).to(device), torch.randn(2, nodes, width)

    def ours(logits, x):
        weights = (logits + ops.edge_dot(x, pattern.left, pattern.right)).sigmoid()
        adjacency = ops.normalised(pattern, weights, symmetric)
        return ops.propagate(adjacency, x, depth, tap=1)[0], ops.spmm(adjacency, x.detach())

    def formula(logits, x):
        weights = (logits + (x[left] * x[right]).sum(dim=1)).sigmoid()
        matrix = x.new_zeros(nodes, nodes).index_put((left, right), weights)
        degrees = (matrix + matrix.T).sum(dim=1, keepdim=True).clamp(min=1e-30)
        matrix = (matrix + matrix.T) / ((degrees * degrees.T).sqrt() if symmetric else degrees)
        layers = [matrix.matrix_power(power) @ x for power in range(depth + 1)]
        return sum(layers) / len(layers), matrix @ x.detach()

    gradients = []
    for function, dtype in ((ours, torch.float32), (formula, torch.float64)):
        inputs = [each.to(dtype, copy=True).requires_grad_() for each in starts]
        gradients.append(
            torch.autograd.grad((torch.stack(function(*inputs)) * upstream).sum(), inputs)
        )
    for got, wanted in zip(*gradients, strict=True):
        assert (got - wanted).norm() <= 1e-4 * wanted.norm()


def assert_group_bpr(device, count, scale, users=12, width=5):
    """The loss and its gradients against a loop over triples. User 0 has every item."""
    import torch

    from graphcf import ops

    items = 3 * count + 2
    cells = torch.rand(users, items) < 0.4
    cells[0] = True
    left, right = cells.nonzero().T
    pattern = ops.Pattern.of(left, right + users, users + items).to(device)
    groups, negatives = torch.randperm(users).view(3, 4), torch.randperm(items)[:-2].view(3, count)
    rows = torch.cat([groups.argmin()[None], torch.randint(users - 1, (40,))])
    starts = scale * torch.randn(users + items, width), torch.randn(41), torch.rand(41)

    def ours(x, positives, weights):
        return ops.group_bpr(x, pattern, groups, users + negatives, rows, positives, weights)

    def formula(x, positives, weights):
        total = 0
        for row, positive, weight in zip(rows.tolist(), positives, weights, strict=True):
            user, shared = groups.flatten()[row], negatives[row // 4]
            if len(lacked := shared[~cells[user, shared]]):
                margins = positive - x[users + lacked] @ x[user]
                total = total - weight * torch.nn.functional.logsigmoid(margins).mean()
        return total

    results = []
    for function, dtype in ((ours, torch.float32), (formula, torch.float64)):
        inputs = [each.to(dtype, copy=True).requires_grad_() for each in starts]
        results.append([loss := 3 * function(*inputs), *torch.autograd.grad(loss, inputs)])
    for got, wanted in zip(*results, strict=True):
        assert (got - wanted).norm() <= 1e-4 * wanted.norm()
