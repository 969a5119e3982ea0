"""RecBole's and PyG's side of the comparisons. It runs in the environment of peers.txt."""

import itertools
import sys

import numpy as np
import torch
from measuring import StepClock, answer, median_seconds, now, peak_gb


def load_recbole(model, **settings):
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.utils import get_model, get_trainer

    sys.argv[1:] = []
    settings = {
        "data_path": ".",
        "benchmark_filename": ["train", "valid", "test"],
        "n_layers": 3,
        "eval_batch_size": 40_960_000,
        "show_progress": False,
    } | settings
    config, kind = Config(model, "shared", config_dict=settings), get_model(model)
    start = now()
    dataset = create_dataset(config)
    train, _, test = data_preparation(config, dataset)
    network = kind(config, train.dataset).to(config["device"])
    loaded = now() - start
    trainer = get_trainer(config["MODEL_TYPE"], model)(config, network)
    trainer.eval_collector.data_collect(train)
    return dataset, train, test, network, trainer, loaded


def step(network, trainer, interaction):
    trainer.optimizer.zero_grad()
    losses = network.calculate_loss(interaction.to(trainer.device))
    loss = sum(losses) if isinstance(losses, tuple) else losses
    loss.item()  # As its trainer does.
    loss.backward()
    trainer.optimizer.step()


def time_recbole(model, batch, block, device, evaluate):
    settings = {"train_batch_size": batch, "use_gpu": device == "cuda", "topk": [10, 20, 50]}
    settings |= {"valid_metric": "NDCG@20", "metrics": ["Recall", "NDCG"]}
    _, train, test, network, trainer, loaded = load_recbole(model, **settings)
    start = now()
    if model == "NCL":
        network.e_step()
    network.train()  # SGL draws its views here.
    per_epoch, clock = now() - start, StepClock(block)
    for interaction in itertools.chain.from_iterable(itertools.repeat(train)):
        if clock.tick():
            break
        step(network, trainer, interaction)
    result = {"step": clock.seconds + per_epoch / len(train), "load": loaded, "memory": peak_gb()}
    if evaluate:
        result["eval"] = median_seconds(lambda: trainer.evaluate(test, load_best_model=False), 1)
    return result


def recbole_curve(model, marks):
    """Test recall@20 after each of so many seconds of training, with RecBole's own defaults."""
    settings = {"use_gpu": False, "topk": [20], "valid_metric": "Recall@20", "metrics": ["Recall"]}
    _, train, test, network, trainer, _ = load_recbole(model, **settings)
    batches, spent, points = itertools.chain.from_iterable(itertools.repeat(train)), 0, []
    for mark in marks:
        network.train()
        start = now()
        while spent + now() - start < mark:
            step(network, trainer, next(batches))
        spent += now() - start
        points.append((spent, trainer.evaluate(test, load_best_model=False)["recall@20"]))
    return points


def time_pyg(batch, block, device):
    """PyG's fastest form: a normalised CSR matrix, with normalize=False."""
    from torch_geometric.nn import LightGCN

    pairs = torch.from_numpy(np.loadtxt("shared/shared.train.inter", np.int64, skiprows=1).T)
    users, items = (pairs.max(dim=1).values + 1).tolist()
    pairs, nodes = (pairs + torch.tensor([[0], [users]])).to(device), users + items
    both = torch.cat([pairs, pairs.flip(0)], dim=1)
    values = both[0].bincount()[both].prod(dim=0).float().rsqrt()
    adjacency = torch.sparse_coo_tensor(both, values, (nodes, nodes)).coalesce().to_sparse_csr()
    model = LightGCN(nodes, 64, 3, normalize=False).to(device)
    adam, clock = torch.optim.Adam(model.parameters()), StepClock(block)
    while not clock.tick():
        positive = pairs[:, torch.randint(pairs.shape[1], (batch,), device=device)]
        negative = torch.stack([positive[0], torch.randint_like(positive[1], users, nodes)])
        labels = torch.cat([positive, negative], dim=1)
        adam.zero_grad()
        model.recommendation_loss(*model(adjacency, labels).chunk(2), labels.unique()).backward()
        adam.step()
    return {"step": clock.seconds, "memory": peak_gb()}


def recbole_values(model, settings):
    """Loss terms, gradients and metrics for the weights and batch in given.npz."""
    from recbole.data.interaction import Interaction

    given = np.load("given.npz")
    dataset, _, test, network, trainer, _ = load_recbole(model, use_gpu=False, **settings)
    tables, rows = (network.user_embedding.weight, network.item_embedding.weight), []
    for side, table in zip(("user", "item"), tables, strict=True):
        names = [str(number) for number in range(len(given[f"{side}s"]))]
        rows.append(torch.as_tensor(dataset.token2id(f"{side}_id", names)))
        table.data.zero_()[rows[-1]] = torch.from_numpy(given[f"{side}s"])
        if model == "NCL":
            clusters = torch.zeros(len(table), dtype=torch.long)
            clusters[rows[-1]] = torch.from_numpy(given[f"{side}_clusters"]).long()
            setattr(network, f"{side}_2cluster", clusters)
            setattr(network, f"{side}_centroids", torch.from_numpy(given[f"{side}_centroids"]))
    user, positive, negative = given["batch"]
    batch = {
        "user_id": rows[0][user],
        "item_id": rows[1][positive],
        "neg_item_id": rows[1][negative],
    }
    losses, terms = network.calculate_loss(Interaction(batch)), []
    for loss in losses if isinstance(losses, tuple) else [losses]:
        sides = torch.autograd.grad(loss, tables, retain_graph=True)
        terms.append((loss.item(), torch.cat([sides[0][rows[0]], sides[1][rows[1]]]).tolist()))
    # RecBole 1.2.1 fails to copy what its coverage metrics collect.
    trainer.eval_collector.get_data_struct = lambda: trainer.eval_collector.data_struct
    metrics = trainer.evaluate(test, load_best_model=False)
    return {"terms": terms, "metrics": {name: float(value) for name, value in metrics.items()}}


answer({task.__name__: task for task in (time_recbole, recbole_curve, time_pyg, recbole_values)})
