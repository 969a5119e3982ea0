"""Every graph and loss term, with its gradient, against a dense formula written from the paper."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import communities, plain_trainer, whole_data
from scipy.sparse import csr_array
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from graphcf import models, ops
from graphcf.blend import BlendScorer
from graphcf.nn import Batch, Encoder, bpr, kmeans
from graphcf.nn.batch import SharedNegatives
from graphcf.ranks import Ranks
from graphcf.scoring.scorers import Queries


@pytest.fixture(autouse=True)
def exact_ops(monkeypatch):
    """tests/ops ties the other backends to this one."""
    monkeypatch.setenv("GRAPHCF_OPS", "reference")
    torch.manual_seed(0)


class Case:
    """A built model and a batch, with dense float64 copies of what the formulas need."""

    def __init__(self, model):
        model.encoder.start = "random"
        data = whole_data(communities(30, 20, 2, outside=0.1), batch_size=48)
        model.trainer = plain_trainer()
        model.build(data.graph)
        model.on_train_epoch_start()
        self.model, self.batch, self.users = model, next(iter(data.train_dataloader())), 30
        self.u, self.i, self.j = self.batch.rows[:3].long()
        self.R = torch.tensor(data.fold.train.toarray()).double()
        self.W = model.encoder.table.detach().double().requires_grad_()
        self.A = bipartite(self.R)
        self.S = symmetric(self.A)

    def bpr(self, z, weights=1):
        return -(weights * F.logsigmoid((z[self.u] * (z[self.i] - z[self.j])).sum(1))).mean()

    def l2(self, x, negatives=True):
        rows = [self.u, self.i, self.j] if negatives else [self.u, self.i]
        return self.model.l2_strength * sum(x[each].square().sum() for each in rows) / (2 * 48)

    def check(self, **expected):
        self.model.training_step(self.batch).backward()
        names, values = self.model.terms
        got = dict(zip(names, values.tolist(), strict=True))
        assert got == pytest.approx(
            {name: term.item() for name, term in expected.items()}, rel=1e-4
        )
        gradient = torch.autograd.grad(sum(expected.values()), self.W)[0]
        assert (self.model.encoder.table.grad - gradient).norm() < 1e-4 * gradient.norm()


def bipartite(block):
    users, items = block.shape
    return F.pad(block, (users, 0, 0, items)) + F.pad(block.T, (0, items, users, 0))


def symmetric(a):
    return (a / (a.sum(1)[:, None] * a.sum(0)).sqrt()).nan_to_num()


def by_row(a):
    return (a / a.sum(1, keepdim=True)).nan_to_num()


def prop(x, p, depth=3, first=0):
    return torch.stack([p.matrix_power(n) @ x for n in range(first, depth + 1)]).mean(0)


def cos(a, b):
    return F.normalize(a) @ F.normalize(b).T


def nce(a, b, keys, t):
    return (-cos(a, b).diag() / t + (cos(a, keys) / t).exp().sum(1).log()).mean()


def spy(monkeypatch, name):
    """Record an op's random results, so that a formula can use the same draws."""
    calls, op = [], getattr(ops, name)
    monkeypatch.setattr(ops, name, lambda *given: calls.append((given, op(*given))) or calls[-1][1])
    return calls


@pytest.mark.parametrize("depth", [0, 3])
def test_lightgcn(depth):
    c = Case(models.LightGCN(encoder=Encoder(depth=depth)))
    c.check(bpr=c.bpr(prop(c.W, c.S, depth)), l2=c.l2(c.W))


@pytest.mark.parametrize("rows", [12, 48])
def test_shared_negatives_give_the_expected_loss_and_never_a_users_own_item(rows):
    """With as many as there are items, every item that a user lacks is a negative."""
    c = Case(models.LightGCN(encoder=Encoder(depth=0)))
    batch, z = replace(c.batch.head(rows), shared=SharedNegatives(c.model.graph, 99)), c.W
    u, i = c.u[:rows], c.i[:rows]
    losses = F.softplus(z[u] @ z[c.users :].T - (z[u] * z[i]).sum(1, keepdim=True))
    exact = ((losses * (1 - c.R[u])).sum(1) / (1 - c.R[u]).sum(1)).mean()
    loss = bpr(table := c.model.encoder.table, batch)
    assert_close(loss.double(), exact, rtol=1e-5, atol=0)
    assert_close(*(torch.autograd.grad(a, b)[0].float() for a, b in ((loss, table), (exact, z))))
    few = replace(batch, shared=SharedNegatives(c.model.graph, 8))
    draws = torch.stack([bpr(30 * table, few) for _ in range(300)])
    assert draws.mean().item() == pytest.approx(bpr(30 * table, batch).item(), rel=0.03)
    shares = [bpr(table, replace(batch, ranks=Ranks(rank, 3))) for rank in range(3)]
    assert_close(sum(shares) / 3, loss)


def test_ials_reaches_the_least_squares_solution_for_its_items():
    model, data = models.IALS(width=4, rounds=2, solver_steps=8), whole_data(communities(30, 20))
    scorer = model.fitted(data.graph, torch.device("cpu"))
    x, r = scorer.users.astype(float), data.fold.train.toarray()
    for column, got in zip(r.T, scorer.items, strict=True):
        weighted = x.T * (1 + model.confidence * column)
        wanted = np.linalg.solve(weighted @ x + model.ridge * np.eye(4), weighted @ column)
        np.testing.assert_allclose(got, wanted, atol=1e-4)


def test_ngcf():
    c = Case(models.NGCF(encoder=models.NGCFEncoder(depth=2, width=6, message_dropout=0)))
    layers = [x := c.W]
    for each in c.model.encoder.transforms:
        first, second = each.weight.double().T.chunk(2)
        x = F.leaky_relu((x + c.S @ x) @ first + (x * (c.S @ x)) @ second + each.bias, 0.2)
        layers.append(F.normalize(x))
    c.check(bpr=c.bpr(torch.cat(layers, dim=1)), l2=c.l2(c.W))


def test_multvae_and_its_scorer(monkeypatch):
    c = Case(models.MultVAE(dropout=0, code_width=3, anchors=20))
    monkeypatch.setattr(torch, "randn_like", lambda x: torch.full_like(x, 0.5))
    model = c.model
    model.progress.fill_(0.5)

    def layer(linear, x):
        return x @ linear.weight.double().T + linear.bias

    def logits(code):
        return layer(model.output, layer(model.decode, code).tanh())

    hidden = (F.normalize(c.R) @ c.W[c.users :] + model.bias).tanh()
    mean, log_variance = layer(model.encode, hidden).chunk(2, dim=1)
    deviation, u = (log_variance / 2).exp(), c.u[:20]
    divergence = kl_divergence(Normal(mean, deviation), Normal(0, 1)).sum(1)
    likelihood = -(c.R * logits(mean + 0.5 * deviation).log_softmax(1)).sum(1)
    c.check(likelihood=likelihood[u].mean(), kl=0.2 * 0.5 * divergence[u].mean())
    scores = model.scorer().scores(Queries(np.arange(30)), None)
    np.testing.assert_allclose(scores, logits(mean).detach(), atol=1e-5)


@pytest.mark.parametrize("epochs", [1, 2, 8])
def test_the_prototype_term_starts_within_any_schedule(epochs):
    trainer = plain_trainer(max_epochs=epochs)
    trainer.fit(models.NCL(), whole_data(communities(20, 12), steps_per_epoch=1))
    assert trainer.callback_metrics["train/prototype"] > 0


def test_ncl():
    weights = {"structural_weight": 0.3, "structural_item_weight": 1.5, "prototype_weight": 0.2}
    c = Case(
        models.NCL(
            temperature=0.1,
            anchors=20,
            warm_up_epochs=0,
            prototypes=4,
            prototype_item_weight=0.5,
            **weights,
        )
    )
    u, i, two_hop, n = c.u[:20], c.i[:20], c.S @ c.S @ c.W, c.users
    of_users, of_items = c.model.centroids.double().split(4)
    cluster = c.model.clusters.long()
    assert torch.equal(cluster[:n], torch.cdist(c.W[:n], of_users).argmin(1))
    assert torch.equal(cluster[n:], torch.cdist(c.W[n:], of_items).argmin(1))
    c.check(
        bpr=c.bpr(prop(c.W, c.S)),
        structural=0.3
        * (nce(two_hop[u], c.W[u], c.W[:n], 0.1) + 1.5 * nce(two_hop[i], c.W[i], c.W[n:], 0.1)),
        prototype=0.2
        * (
            nce(c.W[u], of_users[cluster[u]], of_users, 0.1)
            + 0.5 * nce(c.W[i], of_items[cluster[i]], of_items, 0.1)
        ),
        l2=c.l2(c.W),
    )


@pytest.mark.parametrize("denoising", ["none", "hard", "soft"])
@pytest.mark.parametrize("inputs", ["structural", "structural_sum"])
def test_rgcf(denoising, inputs):
    threshold = None if denoising == "none" else 0.48
    encoder = Encoder(inputs=inputs, normalisation="row", denoising=denoising, threshold=threshold)
    c = Case(models.RGCF(encoder=encoder, diversity_weight=0.3, temperature=0.2))
    x = c.A @ c.W / (c.A.sum(1).mean() if inputs == "structural" else 1)
    s = (1 + cos(x, x).detach()) / 2
    weights = c.A * {"none": 1, "hard": s > 0.48, "soft": s * (s > 0.48)}[denoising]
    added, edges = torch.zeros_like(c.A), int(c.R.sum())
    added[c.model.diverse.left[edges:], c.model.diverse.right[edges:]] = 1
    assert added.sum() == round(edges / 10) and not (added * c.A).any()
    assert s[added > 0].min() > s[: c.users, c.users :][c.R == 0].quantile(0.7)
    z, diverse = prop(x, by_row(weights)), prop(x, by_row(weights + s * (added + added.T)))
    c.check(
        bpr=c.bpr(z), diversity=0.3 * nce(z[c.u], diverse[c.u], diverse[: c.users], 0.2), l2=c.l2(x)
    )
    if denoising != "none":
        pruned = 1 - (weights > 0).sum() / c.A.sum()
        assert 0 < c.model.diagnostics()["pruned_share"] == pytest.approx(pruned.item(), abs=1e-6)


@pytest.mark.parametrize("depth", [0, 2])
def test_buir(depth, monkeypatch):
    c = Case(
        models.BUIR(
            encoder=Encoder(depth=depth), predictor_start="random", max_dropout=0.5 if depth else 0
        )
    )
    c.model.target.normal_()
    c.model.predictor.requires_grad_(False)

    def q(h):
        return h @ c.model.predictor.weight.double().T + c.model.predictor.bias

    graphs = [c.S, c.S]
    if depth:
        calls, _ = spy(monkeypatch, "dropout"), torch.manual_seed(1)
        c.model.training_step(c.batch)
        rows = torch.arange(50).repeat_interleave(c.model.graph.degrees)
        for index, ((_, share), dropped) in enumerate(calls):
            kept = torch.zeros_like(c.S).index_put_(
                (rows, dropped.pattern.columns.long()), (dropped.values > 0).double()
            )
            graphs[index] = c.S * kept / (1 - share)
        assert not torch.equal(graphs[0] > 0, graphs[1] > 0)
        torch.manual_seed(1)
    h, g = prop(c.W, graphs[0], depth), prop(c.model.target.double(), graphs[1], depth)
    c.check(
        bootstrap=(4 - 2 * cos(q(h[c.u]), g[c.i]).diag() - 2 * cos(q(h[c.i]), g[c.u]).diag()).mean()
    )
    h_users, h_items = prop(c.W, c.S, depth).detach().split([30, 20])
    scorer, expected = c.model.scorer(), q(h_users) @ h_items.T + h_users @ q(h_items).T
    assert scorer.users @ scorer.items.T == pytest.approx(expected.numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("weighting", "power"), [("none", 0), ("propensity", 1), ("inverse_propensity", -1)]
)
@pytest.mark.parametrize("in_training", [True, False])
def test_navip(weighting, power, in_training):
    encoder = Encoder(normalisation="row", weighting=weighting, weight_in_training=in_training)
    c = Case(models.Navip(encoder=encoder, ips_loss=True, min_propensity=0.8))
    p = (c.R.sum(0) / c.R.sum(0).max()).sqrt()
    weighted, inverse = by_row(bipartite(c.R * p**power)), 1 / p.clamp(min=0.8)
    ips = inverse[c.i - c.users] / ((c.R * inverse).sum() / c.R.sum())
    c.check(bpr=c.bpr(prop(c.W, weighted if in_training else by_row(c.A)), ips), l2=c.l2(c.W))
    assert c.model.scorer().users == pytest.approx(
        prop(c.W, weighted)[:30].detach().numpy(), abs=1e-6
    )


def test_denoising_and_propensities_multiply():
    c = Case(models.LightGCN(encoder=Encoder(denoising="soft", weighting="inverse_propensity")))
    s = (1 + cos(c.W, c.W).detach()) / 2
    weights = bipartite(c.R / (c.R.sum(0) / c.R.sum(0).max()).sqrt()) * s * (s > 0.45)
    c.check(bpr=c.bpr(prop(c.W, symmetric(weights))), l2=c.l2(c.W))


def test_sgl():
    c = Case(models.SGL(contrast_weight=0.1, temperature=0.2, keys=None))
    views = [torch.zeros_like(c.R).masked_scatter(c.R > 0, kept.double()) for kept in c.model.kept]
    assert all(0.8 < view.sum() / c.R.sum() < 0.98 for view in views)
    one, other = (prop(c.W, symmetric(bipartite(view))) for view in views)
    contrast = nce(one[c.u], other[c.u], other[:30], 0.2) + nce(
        one[c.i], other[c.i], other[30:], 0.2
    )
    c.check(bpr=c.bpr(prop(c.W, c.S)), contrast=0.1 * contrast, l2=c.l2(c.W))


@pytest.mark.parametrize("kind", [models.SimGCL, models.XSimGCL])
def test_simgcl_and_xsimgcl(kind, monkeypatch):
    c = Case(kind(encoder=Encoder(skip_inputs=True), contrast_weight=0.3, temperature=0.2))
    calls, _ = spy(monkeypatch, "perturb"), torch.manual_seed(1)
    c.model.training_step(c.batch)
    noises = iter([(moved - x).detach().double() for (x, _), moved in calls])
    torch.manual_seed(1)

    def noisy_layers():
        layers = [c.W]
        for _ in range(3):
            layers.append(c.S @ layers[-1] + next(noises))
        return torch.stack(layers[1:])

    layers = noisy_layers()
    one = layers.mean(0)
    z, other = (
        (one, layers[0])
        if kind is models.XSimGCL
        else (prop(c.W, c.S, first=1), noisy_layers().mean(0))
    )
    contrast = sum(
        nce(one[side], other[side], other[side], 0.2) for side in (slice(30), slice(30, 50))
    )
    c.check(bpr=c.bpr(z), contrast=0.3 * contrast, l2=c.l2(c.W))


def test_directau():
    c = Case(models.DirectAU(encoder=Encoder(), uniformity_weight=2, l2_weight=0.1))
    z = F.normalize(prop(c.W, c.S))
    spread = [(-2 * torch.pdist(z[rows]).square()).exp().mean().log() for rows in (c.u, c.i)]
    c.check(
        alignment=(z[c.u] - z[c.i]).square().sum(1).mean(),
        uniformity=sum(spread),
        l2=c.l2(c.W, False),
    )


def test_sampled_softmax():
    c = Case(
        models.SampledSoftmax(
            encoder=Encoder(),
            uniform_share=0,
            negatives=24,
            negative_weight=1,
            temperature=0.15,
            l2_weight=0.1,
        )
    )
    z = prop(c.W, c.S)
    halves = [nce(z[u], z[i], z[i], 0.15) for u, i in zip(c.u.chunk(2), c.i.chunk(2), strict=True)]
    c.check(softmax=sum(halves) / 2, l2=c.l2(c.W, False))


def all_scores(model, matrix):
    data = whole_data(matrix)
    model.build(data.graph)
    scorer, train = model.scorer(), data.fold.train
    return (
        scorer,
        scorer.scores(Queries(np.arange(train.shape[0])), train),
        train.toarray().astype(float),
    )


def test_ease_across_blocks():
    _, scores, r = all_scores(models.EASE(ridge=7), communities(50, 700))
    g = np.linalg.inv(r.T @ r + 7 * np.eye(r.shape[1]))
    assert np.allclose(scores, r @ (np.eye(len(g)) - g / g.diagonal()), atol=1e-4)


@pytest.mark.parametrize("rank", [4, 50])
def test_gf_cf(rank):
    _, scores, r = all_scores(models.GFCF(rank=rank), communities())
    root = np.sqrt(r.sum(0))
    n = r / np.sqrt(r.sum(1))[:, None] / root
    v = np.linalg.svd(n)[2][:rank].T
    assert np.allclose(scores, r @ (n.T @ n + 0.3 * (v / root[:, None]) @ (v.T * root)), atol=1e-3)


@pytest.mark.parametrize("model", [models.GFCF, models.ChebyCF])
def test_a_filters_rank_grows_with_the_pairs(model):
    data = communities(150, 120)
    scorer, _, r = all_scores(model(pairs_per_vector=100), data)
    assert scorer.basis.shape[1] == 2 + int(r.sum()) // 100 > 2
    assert all_scores(model(pairs_per_vector=None), data)[0].basis.shape[1] == 2


def test_blend_standardises_by_the_top_200_unseen_items():
    (first, a, r), (second, b, _) = (
        all_scores(m, communities(40, 400)) for m in (models.EASE(), models.GFCF(rank=4))
    )
    tops = [np.sort(np.where(r > 0, -np.inf, x))[:, -200:] for x in (a, b)]
    a, b = (
        (x - top.mean(1)[:, None]) / top.std(1)[:, None]
        for x, top in zip((a, b), tops, strict=True)
    )
    got = BlendScorer(first.train, first, second, 0.3).scores(
        Queries(np.arange(40)), csr_array(r > 0)
    )
    assert np.allclose(got, 0.7 * a + 0.3 * b, atol=1e-3)


@pytest.mark.parametrize(("size", "nodes"), [(1, 3), (8, 3), (8, 4)])
def test_bpr_of_equal_scores_is_ln_2(size, nodes):
    batch = Batch(torch.tensor([[0], [1], [2], [0]]).repeat(1, size))
    assert bpr(torch.ones(nodes, 5), batch).item() == pytest.approx(math.log(2))


def test_kmeans_ends_at_its_clusters_means():
    points = torch.randn(200, 2) + 30 * torch.eye(2).repeat(100, 1)
    centres, clusters = kmeans(points, 2)
    assert_close(centres[clusters[:2]], torch.stack([points[::2].mean(0), points[1::2].mean(0)]))


@pytest.mark.parametrize("order", [1, 2, 3, 8])
def test_chebycf(order):
    _, scores, r = all_scores(models.ChebyCF(rank=4, order=order), communities())
    d, n = r.sum(0) ** 0.3, r / np.sqrt(r.sum(1)[:, None] * r.sum(0))
    v, laplacian = np.linalg.svd(n)[2][:4].T, np.eye(80) - 2 * n.T @ n
    total, terms = 0.6 * v @ v.T, [np.eye(80), laplacian]
    for k in range(order + 1):
        c = 0
        for j in range(order + 1):
            t = round(math.cos(j * math.pi / order), 3)
            h = round(0.5 - math.copysign(abs(t) ** 1.5, t) / 2, 3)
            c += 2 / (order + 1) * h * math.cos(k * (j + 0.5) * math.pi / (order + 1))
        total += (c if k else c / 2) * terms[k]
        terms.append(2 * laplacian @ terms[-1] - terms[-2])
    assert np.allclose(scores, (r / d) @ total * d, atol=1e-3)


def sampled_nce(a, b, keys, population, t):
    positive = (cos(a, b).diag() / t).exp()
    others = population / len(keys) * (cos(a, keys) / t).exp().sum(1)
    return -(positive / (positive + others)).log().mean()


def next_draws(*shapes):
    """What torch's generator will give for each (low, high, count), without moving it."""
    with torch.random.fork_rng([]):
        return [torch.randint(low, high, (n,), dtype=torch.int32).long() for low, high, n in shapes]


@pytest.mark.parametrize("keys", [7, 25])
def test_sampled_keys_in_ncl(keys):
    c = Case(
        models.NCL(
            keys=keys,
            temperature=0.1,
            structural_weight=0.3,
            structural_item_weight=1,
            prototype_weight=0,
        )
    )
    hop, (users, items) = c.S @ c.S @ c.W, next_draws((0, 30, keys), (30, 50, keys))
    of_items = sampled_nce(hop[c.i], c.W[c.i], c.W[items], 20, 0.1)
    if keys >= 20:
        of_items = nce(hop[c.i], c.W[c.i], c.W[30:], 0.1)
    structural = sampled_nce(hop[c.u], c.W[c.u], c.W[users], 30, 0.1) + of_items
    c.check(
        bpr=c.bpr(prop(c.W, c.S)),
        structural=0.3 * structural,
        prototype=0 * structural,
        l2=c.l2(c.W),
    )


def test_sampled_keys_in_sgl():
    c = Case(models.SGL(keys=3, anchors=4, contrast_weight=0.1, temperature=0.2))
    views = [torch.zeros_like(c.R).masked_scatter(c.R > 0, kept.double()) for kept in c.model.kept]
    one, other = (prop(c.W, symmetric(bipartite(view))) for view in views)
    sides = zip((c.u[:4], c.i[:4]), next_draws((0, 30, 3), (30, 50, 3)), (30, 20), strict=True)
    contrast = sum(sampled_nce(one[n], other[n], other[keys], size, 0.2) for n, keys, size in sides)
    c.check(bpr=c.bpr(prop(c.W, c.S)), contrast=0.1 * contrast, l2=c.l2(c.W))


@pytest.mark.parametrize("rows", [48, 20])
def test_shared_negatives(rows):
    settings = {"negatives": 12, "negative_weight": 1.3, "temperature": 0.15, "l2_weight": 0}
    c = Case(models.SampledSoftmax(encoder=Encoder(), **settings))
    c.batch, u, i, z = c.batch.head(rows), c.u[:rows], c.i[:rows], prop(c.W, c.S)
    negatives = torch.cat([i[:8], *next_draws((30, 50, 4))])
    log_sums = (cos(z[u], z[negatives]) / 0.15).logsumexp(1)
    c.check(softmax=(1.3 * log_sums - cos(z[u], z[i]).diag() / 0.15).mean())


@pytest.mark.parametrize("width", [3, 100])
def test_the_spectral_start(width):
    graph = whole_data(communities(60, 40, 3)).graph
    encoder = Encoder(width=width, start="spectral", init=0.3, degree_power=0.4, value_power=0.7)
    encoder.build(graph)
    r = graph.train_matrix.toarray()
    u, s, v = np.linalg.svd(r / np.sqrt((r.sum(1)[:, None] + 1) * (r.sum(0) + 1)))
    for side, vectors, degrees in zip(
        graph.sides(encoder.table.detach()), (u, v.T), (r.sum(1), r.sum(0)), strict=True
    ):
        expected = vectors[:, :3] * degrees[:, None] ** 0.4 * s[:3] ** 0.7
        got = side[:, :3].numpy()
        assert abs(got) / np.linalg.norm(got) == pytest.approx(
            abs(expected) / np.linalg.norm(expected), abs=1e-3
        )
        assert side.square().mean().sqrt() == pytest.approx(0.3, rel=0.2) and side.std(0).min() > 0


@pytest.mark.parametrize("model", [models.GFCF(rank=4), models.ChebyCF(rank=4), models.EASE()])
def test_the_strongest_own_item_is_the_one_that_alone_scores_a_place_highest(model):
    scorer, _, r = all_scores(model, communities(60, 400))
    r[0], count = 0, r.shape[1]
    lists = np.random.default_rng(0).integers(count, size=(len(r), 6))
    lists[1, 3:] = -1
    alone = csr_array(np.eye(count, dtype=bool))
    shares = scorer.scores(Queries(np.full(count, -1), alone), alone)
    found = scorer.strongest(csr_array(r), lists)
    assert (found[0] == -1).all() and (found[1, 3:] == -1).all()
    for user, place in np.argwhere(lists >= 0)[6:]:
        column = shares[:, lists[user, place]]
        assert r[user, found[user, place]] == 1
        assert column[found[user, place]] == pytest.approx(column[r[user] > 0].max(), abs=1e-6)
