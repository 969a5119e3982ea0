"""A LightGCN step on Yelp with a learned gate on each edge, against one with fixed weights."""

import statistics

import torch
from measuring import median_seconds

import graphcf.experiment  # noqa: F401 (for its settings of the allocator)
from graphcf.models import LightGCN
from graphcf.nn import Encoder
from graphcf.training import DataModule
from graphcf.training.memory import reusing_memory


class Gated(Encoder):
    def build(self, graph):
        super().build(graph)
        self.logits = torch.nn.Parameter(torch.zeros(graph.edges))

    def edge_weights(self, x):
        return self.logits.sigmoid()


def stepper(encoder, data):
    (model := LightGCN(encoder=encoder, schedule="constant")).build(data.graph)
    adam, batch = model.configure_optimizers(), next(iter(data.train_dataloader()))

    def step():
        adam.zero_grad()
        model.training_step(batch).backward()
        adam.step()

    return step


for size in (None, 2048):
    data = DataModule(preset="yelp", batch_size=size)
    steps = [stepper(encoder, data) for encoder in (Encoder(), Gated())]
    with reusing_memory(0):
        rounds = [[median_seconds(step, 5) for step in steps] for _ in range(6)][1:]
    plain, gated = (1000 * statistics.median(each) for each in zip(*rounds, strict=True))
    print(f"Batch {size or 'default'}: {plain:.0f} ms, gated {gated:.0f} ({gated / plain:.1f}x)")
