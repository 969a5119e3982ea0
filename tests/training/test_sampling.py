import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from helpers import ROOT, communities, plain_trainer, whole_data
from hypothesis import given
from hypothesis import strategies as st

from graphcf.errors import UserError
from graphcf.models import NCL, LightGCN
from graphcf.ranks import Ranks


def epoch(data):
    return torch.cat([batch.rows for batch in data.train_dataloader()], dim=1)


def test_negatives_are_uniform_over_the_real_items_that_a_user_lacks():
    torch.manual_seed(0)
    cells = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1]])
    users = torch.arange(5).repeat(1000)
    drawn = Counter(
        zip(users.tolist(), (whole_data(cells).graph.negatives(users) - 5).tolist(), strict=True)
    )
    assert set(drawn) == set(zip(*(cells == 0).nonzero(), strict=True))
    assert all(
        n == pytest.approx(1000 / (3 - cells[u].sum()), abs=60) for (u, _), n in drawn.items()
    )


@given(st.integers(0, 99), st.integers(1, 300))
def test_an_epoch_has_every_edge_and_only_true_triples(seed, size):
    torch.manual_seed(seed)
    data = whole_data(np.random.default_rng(seed).random((20, 30)) < 0.3, batch_size=size)
    users, positives, negatives, edges = epoch(data).numpy()
    train = data.fold.train.toarray()
    first = data.graph.users
    assert train[users, positives - first].all() and not train[users, negatives - first].any()
    assert (
        set(edges) == set(range(data.graph.edges))
        and (data.graph.right.numpy()[edges] == positives).all()
    )
    users, items = data.graph.unobserved(100)
    assert len(users) > 50 and not train[users, items - first].any()


@given(st.integers(0, 99), st.integers(1, 100), st.integers(1, 200))
def test_so_has_one_that_is_drawn_a_few_steps_at_a_time(seed, size, at_once):
    torch.manual_seed(seed)
    data = whole_data(np.random.default_rng(seed).random((20, 30)) < 0.3, batch_size=size)
    with patch("graphcf.training.sampling._MOST_AT_ONCE", at_once):
        users, _, _, edges = epoch(data)
    assert set(edges.tolist()) == set(range(data.graph.edges)) and edges.bincount().max() <= 2
    assert torch.equal(data.graph.left[edges], users)


@pytest.mark.parametrize("kind", [LightGCN, NCL])
def test_a_graph_without_weights_keeps_eight_bytes_a_pair(kind):
    model, data = kind(), whole_data(communities(300, 300, 2, 0.9))
    plain_trainer(max_epochs=2).fit(model, data)
    by_edge = [each for each in model.buffers() if each.numel() >= data.graph.edges]
    assert sum(each.nbytes for each in by_edge) == 8 * data.graph.edges
    assert data.graph.starts.dtype == torch.int64


def test_a_models_own_sampler_is_not_bypassed_by_shared_negatives():
    class Own(LightGCN):
        def draw_negatives(self, users):
            return super().draw_negatives(users)

    for kind, is_shared in ((LightGCN, True), (Own, False)):
        plain_trainer(max_steps=1).fit(kind(negatives=8), data := whole_data(communities()))
        assert bool(data.train_dataloader().shared) == is_shared


def test_power_one_draws_users_evenly():
    counts = epoch(whole_data(np.tri(9, 40, 10), edge_power=1))[0].bincount()
    assert counts.max() - counts.min() <= 1


def test_a_user_with_every_item_is_skipped_and_counted(caplog):
    assert set(epoch(whole_data(np.array([[1, 0], [1, 1], [0, 1], [1, 1]])))[0].tolist()) == {0, 2}
    assert "2 users have every item" in caplog.text
    with pytest.raises(UserError, match="nothing to learn"):
        epoch(whole_data(np.ones((3, 2))))


def test_ranks_share_a_batch_without_overlap():
    batch = next(iter(whole_data(communities(), batch_size=60).train_dataloader()))
    shares = [replace(batch, ranks=Ranks(rank, 3)).edges.tolist() for rank in range(3)]
    assert sorted(edge for share in shares for edge in share) == sorted(batch.edges.tolist())
    assert [len(share) for share in shares] == [20] * 3


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's peak memory")
def test_a_million_users_fit_in_a_gigabyte():
    program = """
import numpy as np, torch, scipy.sparse as sparse
from measuring import peak_gb
from graphcf.training import DataModule
from graphcf.nn import Graph
from graphcf.nn.denoising import cosine_reliability
before, users = peak_gb(), np.arange(1_000_000)
matrix = sparse.csr_array((np.ones(len(users)), (users, users * 7 % 300_000)))
graph = Graph(DataModule(path=matrix).fold)
graph.adjacency(cosine_reliability(torch.randn(graph.nodes, 64), graph.left, graph.right))
print(graph.nodes, peak_gb() - before)
"""
    nodes, used = subprocess.check_output(
        [sys.executable, "-c", program], cwd=ROOT / "scripts"
    ).split()
    assert int(nodes) == 1_300_000 and float(used) < 1
